"""The entry point for Python users."""

import os
from pathlib import Path
from typing import Any, Self

import torch
from transformers.utils import logging as transformers_logging

from .acceleration import OnnxModule, traced_locator
from .models.analysis import Analyzer
from .models.examining import OrganReader
from .models.modeling_face_forensics import STAGE_NAMES, FaceForensicsModel
from .models.organs import CELL_COUNTS

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"


class DeepfakeDetector(Analyzer):
    """Says whether each face in a picture is real or fake, and which parts say so.

    Call it on a picture or a list of pictures, or use `scan` to stream reports. It can be
    pickled, and called from several threads.
    """

    def __init__(self, model: FaceForensicsModel, accelerate: bool = True) -> None:
        super().__init__(model)
        if accelerate and model.device.type == "cpu":
            picture = torch.zeros(1, 3, 224, 224)
            cells = torch.zeros(1, sum(CELL_COUNTS), model.config.token_size)
            self.locator = traced_locator(model.stages["part_detector"])
            self.trunk = OnnxModule(model.trunk, picture, (0, 2, 3), int8=True)
            self.read_organs = OnnxModule(OrganReader(model.stages["organ_transformer"]), cells, ())

    @classmethod
    def from_pretrained(
        cls,
        name_or_path: str | os.PathLike[str] | None = None,
        *,
        revision: str | None = None,
        device: str | torch.device | None = None,
        accelerate: bool = True,
        **replacements: Any,
    ) -> Self:
        """Load the shipped weights, a folder, or a Hub repository. No remote code is run.

        Args:
            revision: a branch, tag or commit of the Hub repository.
            device: by default CUDA, in half precision, where there is one.
            accelerate: on a CPU, run through ONNX Runtime; False keeps to plain torch.
            replacements: your own model for a stage, such as `eye_classifier=model`.
        """
        if unknown := sorted(replacements.keys() - STAGE_NAMES):
            raise TypeError(f"Unknown option {unknown[0]!r}. Stages are: {', '.join(STAGE_NAMES)}.")
        device = _usable_device(device)
        shows_progress = transformers_logging.is_progress_bar_enabled()
        if name_or_path is None:
            transformers_logging.disable_progress_bar()
        try:
            source = name_or_path or SHIPPED_WEIGHTS
            model = FaceForensicsModel.from_pretrained(source, revision=revision or "main")
        finally:
            if shows_progress:
                transformers_logging.enable_progress_bar()
        model.to(device, torch.float16 if device.type == "cuda" else torch.float32)
        for name, stage in replacements.items():
            model.replace_stage(name, stage)
        return cls(model, accelerate)

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        self.model.save_pretrained(folder)


def _usable_device(wanted: str | torch.device | None) -> torch.device:
    try:
        device = torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        raise ValueError(f"Unknown device {wanted!r}. Use cpu or cuda.") from None
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError("CUDA is not available here. Use the cpu device.")
    return device
