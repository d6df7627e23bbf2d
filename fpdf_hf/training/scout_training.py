"""Training the scout on the part detector's pictures."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from transformers import set_seed

from ..models.geometry import Box, centre, size
from ..models.scout import SCOUT_STRIDE, Scout
from .detector_data import SIDE, DetectorPictures
from .heads import Schedule, fit

SCOUT_WIDTH = 16
_SCHEDULE = Schedule(passes=1, batch_size=32, learning_rate=8e-3, weight_decay=0.03)
# Larger faces are found on a coarser level of the pyramid.
_LARGEST_FACE, _TOO_LARGE_FACE = 96, 140
_FACE_WEIGHT = 10


class ScoutPictures(DetectorPictures):
    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, index])
        pixels, objects, _ = self.compose(rng, shares=(0.2, 0.68, 0.12))
        faces = [box for kind, box in objects if kind == "face"]
        if len(faces) == 1 and size(faces[0]).max() > _LARGEST_FACE:
            # In a large portrait, skin and eyes fill the finest level.
            zoom = np.exp(rng.uniform(0, 1.6))
            x, y = rng.integers(0, int(SIDE * zoom) - SIDE + 1, 2)
            pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom)[y : y + SIDE, x : x + SIDE]
            faces = [faces[0] * zoom - (x, y, x, y)]
        labels, weights = cell_targets(faces)
        return {"pixels": pixels.copy(), "labels": labels, "weights": weights}


def cell_targets(faces: list[Box]) -> tuple[np.ndarray, np.ndarray]:
    """Labels of 1 in the middle of each face to find, and weights of 0 on the faces' rims."""
    steps = (np.arange(SIDE // SCOUT_STRIDE) + 0.5) * SCOUT_STRIDE
    cells = np.stack(np.meshgrid(steps, steps), axis=-1)
    labels, weights = np.zeros(cells.shape[:2], np.float32), np.ones(cells.shape[:2], np.float32)
    for face in (face for face in faces if size(face).max() < _TOO_LARGE_FACE):
        gaps = np.abs(cells - centre(face))
        weights[(gaps < size(face) / 2 + SCOUT_STRIDE).all(axis=-1) & (labels == 0)] = 0
        if size(face).max() <= _LARGEST_FACE:
            middle = (gaps <= np.maximum(0.25 * size(face), 0.6 * SCOUT_STRIDE)).all(axis=-1)
            # A small face has few cells, and must count as much as a large one.
            labels[middle], weights[middle] = 1, _FACE_WEIGHT / max(1, middle.sum())
    return labels, weights


class _Scored(nn.Module):
    def __init__(self, scout: Scout) -> None:
        super().__init__()
        self.scout = scout

    def forward(
        self, pixels: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor
    ) -> dict[str, torch.Tensor]:
        log_odds = self.scout(pixels).float()
        return {"loss": nn.functional.binary_cross_entropy_with_logits(log_odds, labels, weights)}


def train_scout(pictures: ScoutPictures, folder: Path, **run: Any) -> Scout:
    set_seed(run["seed"])
    scout = Scout(SCOUT_WIDTH)
    fit(_Scored(scout), pictures, torch.utils.data.default_collate, _SCHEDULE, folder, **run)
    return scout.eval()
