"""Numbers, tables and figures from finished runs."""

from event_transfer.analysis.comparison import Comparison, Variant

__all__ = ["Comparison", "Variant"]
