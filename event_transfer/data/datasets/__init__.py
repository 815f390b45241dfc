"""Paired datasets by name: the source of the recordings, and the source of the static images."""

from event_transfer.data.datasets import caltech, cepdvs, cifar10, mnist, omniglot
from event_transfer.data.datasets.source import Source
from event_transfer.data.folders import image_folders, recording_folders

DATASETS = {
    "cepdvs": (cepdvs.RECORDINGS, cepdvs.IMAGES),
    "cifar10dvs": (cifar10.RECORDINGS, cifar10.IMAGES),
    "folder": (
        Source("Recordings", "events/<class>/<recording>", recording_folders, ("events",)),
        Source("Images", "static/<class>/<image>", image_folders, ("static", "images")),
    ),
    "ncaltech101": (caltech.RECORDINGS, caltech.IMAGES),
    "nmnist": (mnist.RECORDINGS, mnist.IMAGES),
    "nomniglot": (omniglot.RECORDINGS, omniglot.IMAGES),
}
