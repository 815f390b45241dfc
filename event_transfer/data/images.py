"""Static images, as a viewer shows them."""

import os

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from event_transfer.errors import InputError, reading

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    with reading(path):
        try:
            with Image.open(path) as image:
                return ImageOps.exif_transpose(image)
        except UnidentifiedImageError:
            raise InputError("the file is empty or not an image") from None


def as_shown(image: Image.Image) -> Image.Image:
    """Any image in 8-bit grey or RGB. What is transparent is white."""
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion would clip these at 255.
        values = np.asarray(image, np.float32)
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        return Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def one_channel(image: Image.Image, size: int, channel: str = "value") -> np.ndarray:
    """The V of HSV, or a colour, after bilinear resizing, as uint8 `[1, size, size]`."""
    pixels = np.array(as_shown(image).resize((size, size), Image.Resampling.BILINEAR))
    if pixels.ndim == 2:
        return pixels[None]
    if channel == "value":
        return pixels.max(2)[None]
    return pixels[None, :, :, ("red", "green", "blue").index(channel)]
