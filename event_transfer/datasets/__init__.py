"""The dataset of each recipe."""

from event_transfer.data.folders.classes import image_folders, recording_folders
from event_transfer.datasets import caltech, cepdvs, cifar10, demo, images, mnist, omniglot, yolo
from event_transfer.datasets.base import Dataset, Generated, Listed, of_images, paired
from event_transfer.datasets.source import Source
from event_transfer.inputs import Images, Recordings
from event_transfer.problems import Detection

_RECORDINGS = Source("Recordings", "events/<class>/<recording>", recording_folders, ("events",))
_IMAGES = Source("Images", "static/<class>/<image>", image_folders, ("static", "images"))

DATASETS: dict[str, Dataset] = {
    "demo": Generated(input=Recordings, make=lambda: Listed(*demo.digits()), simulated=True),
    "folder": paired(_RECORDINGS, _IMAGES, images_name_classes=True),
    "cepdvs": paired(cepdvs.RECORDINGS, cepdvs.IMAGES),
    "cifar10dvs": paired(cifar10.RECORDINGS, cifar10.IMAGES, filmed=True),
    "ncaltech101": paired(caltech.RECORDINGS, caltech.IMAGES),
    "nmnist": paired(mnist.RECORDINGS, mnist.IMAGES),
    "nomniglot": paired(omniglot.RECORDINGS, omniglot.IMAGES, check_file=omniglot.check_single),
    "digits": Generated(input=Images, make=lambda: Listed(demo.images())),
    "images": of_images(_IMAGES),
    "cifar10": of_images(images.CIFAR10),
    "cifar100": of_images(images.CIFAR100),
    "tinyimagenet": of_images(images.TINY_IMAGENET),
    "detection": of_images(yolo.OWN, problem=Detection),
    "ranfh": of_images(yolo.RANFH, problem=Detection, simulated=True),
}

__all__ = ["DATASETS", "Dataset", "Listed"]
