"""Data makes one trip: file, events, cached frames, split, then paired and augmented batches."""
