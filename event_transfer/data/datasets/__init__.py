"""Datasets by name: the source of the recordings, if there are any, and that of the images."""

from event_transfer.data.datasets import caltech, cepdvs, cifar10, mnist, omniglot, pictures, yolo
from event_transfer.data.datasets.source import Source
from event_transfer.data.folders import image_folders, recording_folders

_OWN_IMAGES = Source("Images", "static/<class>/<image>", image_folders, ("static", "images"))

DATASETS: dict[str, tuple[Source, ...]] = {
    "cifar10": (pictures.CIFAR10,),
    "cifar100": (pictures.CIFAR100,),
    "images": (_OWN_IMAGES,),
    "tinyimagenet": (pictures.TINY_IMAGENET,),
    "detection": (yolo.OWN,),
    "ranfh": (yolo.RANFH,),
    "cepdvs": (cepdvs.RECORDINGS, cepdvs.IMAGES),
    "cifar10dvs": (cifar10.RECORDINGS, cifar10.IMAGES),
    "folder": (
        Source("Recordings", "events/<class>/<recording>", recording_folders, ("events",)),
        _OWN_IMAGES,
    ),
    "ncaltech101": (caltech.RECORDINGS, caltech.IMAGES),
    "nmnist": (mnist.RECORDINGS, mnist.IMAGES),
    "nomniglot": (omniglot.RECORDINGS, omniglot.IMAGES),
}
