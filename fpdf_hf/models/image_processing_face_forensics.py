"""The whole detector's image processor."""

from typing import Any

from transformers import BatchFeature
from transformers.image_processing_backends import PilBackend


class FaceForensicsImageProcessor(PilBackend):
    """Hands pictures on untouched: the model cuts its own crops from the original pixels."""

    model_input_names = ["pictures"]  # noqa: RUF012

    def preprocess(self, images: Any, *_: Any, **__: Any) -> BatchFeature:
        return BatchFeature(
            {"pictures": list(images) if isinstance(images, list | tuple) else [images]}
        )
