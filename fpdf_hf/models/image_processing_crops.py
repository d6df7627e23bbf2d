"""The image processor of the models that take one square picture."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers.image_processing_backends import PilBackend

from .geometry import PADDING_GREY


class CropImageProcessor(PilBackend):
    """Fits a picture into the middle of a grey square, without stretching, and normalises it."""

    resample = Image.Resampling.BICUBIC
    image_mean = IMAGENET_DEFAULT_MEAN
    image_std = IMAGENET_DEFAULT_STD
    size = {"height": 224, "width": 224}  # noqa: RUF012
    do_convert_rgb = True
    do_resize = True
    do_rescale = True
    do_normalize = True

    def resize(self, image: np.ndarray, size: Any, resample: Any = None, **_: Any) -> np.ndarray:
        picture = Image.fromarray(image.transpose(1, 2, 0))
        square = ImageOps.pad(picture, (size.width, size.height), self.resample, PADDING_GREY)
        return np.asarray(square).transpose(2, 0, 1)
