"""Forgeries made from real faces, each with the mask of what was changed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch
from tqdm.auto import tqdm

from ..models.cropping import cut, square_around
from ..models.files import atomic_path
from ..models.geometry import Box, centre, similarity, size, span
from ..models.reading import read_picture
from .corpus import row_boxes
from .degradations import jpeg, rescale, sharpen

AUTOENCODER = "stabilityai/sd-vae-ft-mse"
_RENDER_SIDE = 128
_RENDER_MARGINS = {"face": 1.05, "left_eye": 2.6, "right_eye": 2.6, "nose": 1.6, "mouth": 1.7}
_LANDMARKS = ("right_eye", "left_eye", "nose", "mouth")


def render_regions(rows: pd.DataFrame, folder: Path, device: str, dtype: torch.dtype) -> None:
    """Pass one region of each face through the diffusion autoencoder, and keep the result."""
    from diffusers import AutoencoderKL

    missing = [row for row in rows.itertuples() if not rendered_file(row, folder).exists()]
    if not missing:
        return
    autoencoder = AutoencoderKL.from_pretrained(AUTOENCODER)
    autoencoder.to(device, dtype, memory_format=torch.channels_last)
    for row in tqdm(missing, desc="Re-rendering"):
        boxes = row_boxes(row)
        name = rendered_part(row)
        square = square_around(boxes[name], _RENDER_MARGINS[name])
        region = torch.from_numpy(cut(read_picture(row.file), square, _RENDER_SIDE))
        with torch.inference_mode():
            batch = (region[None].permute(0, 3, 1, 2) / 127.5 - 1).to(device, dtype)
            output = autoencoder(batch).sample[0].float().permute(1, 2, 0).cpu()
        pixels = ((output + 1) * 127.5).round().clamp(0, 255).byte().numpy()
        with atomic_path(rendered_file(row, folder)) as path:
            cv2.imwrite(str(path), pixels[..., ::-1])


def rendered_file(row: Any, folder: Path) -> Path:
    return folder / f"{row.blob}.png"


def rendered_part(row: Any) -> str:
    """The region of this row's face that is re-rendered: the whole face for most rows."""
    names = [name for name in _RENDER_MARGINS if getattr(row, name, "")] + ["face"] * 7
    return names[int(row.blob[:8], 16) % len(names)]


def rerendered(
    pixels: np.ndarray,
    boxes: Mapping[str, Box],
    name: str,
    render: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Blend the autoencoder's `render` of part `name` back into the face."""
    square = square_around(boxes[name], _RENDER_MARGINS[name])
    to_picture = similarity(
        np.full(2, (_RENDER_SIDE - 1) / 2), centre(square) - 0.5, size(square)[0] / _RENDER_SIDE
    )
    donor = pixels.copy()
    cv2.warpAffine(
        render, to_picture[:2], pixels.shape[1::-1], donor, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT
    )
    if rng.random() < 0.6:
        donor = _tinted(donor, rng)
    return _blend(pixels, donor, boxes, [name], rng)


def blended(
    pixels: np.ndarray,
    boxes: Mapping[str, Box],
    whole_face: bool,
    rng: np.random.Generator,
    stranger: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Blend a changed copy of the face, or an aligned `stranger`, in as a swap or an edit would.

    The idea follows "Detecting Deepfakes with Self-Blended Images" (Shiohara and Yamasaki).
    """
    groups = [["left_eye"], ["right_eye"], ["left_eye", "right_eye"], ["nose"], ["mouth"],
              ["left_eye", "right_eye", "nose"], ["nose", "mouth"]]  # fmt: skip
    names = [name for name in groups[rng.integers(len(groups))] if name in boxes]
    if whole_face or not names:
        names = ["face"]
    face_side = float(size(boxes["face"]).max())
    if stranger is None:
        donor = _redrawn(_tinted(pixels, rng), face_side, rng)
    else:
        donor = _lit_like(stranger, pixels, face_side * rng.uniform(0.06, 0.25))
        if rng.random() < (0.75 if names == ["face"] else 0.25):
            # A swap network keeps much of the face that it replaces.
            share = rng.uniform(0.4, 1)
            donor = _redrawn(cv2.addWeighted(donor, share, pixels, 1 - share, 0), face_side, rng)
        if rng.random() < 0.4:
            donor = _tinted(donor, rng)
    middle = centre(span(boxes[name] for name in names))
    slip = 1.0 if stranger is None else 0.4
    stretch = np.exp(slip * rng.normal(0, 0.035 if names == ["face"] else 0.08, 2))
    shift = middle * (1 - stretch) + slip * rng.normal(0, 0.014 * face_side, 2)
    matrix = np.column_stack([np.diag(stretch), shift])
    donor = cv2.warpAffine(
        donor, matrix, pixels.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return _blend(pixels, donor, boxes, names, rng)


class Strangers:
    """Real faces that lend their features to a forgery of another."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = [row for row in rows.itertuples() if set(_LANDMARKS) <= set(row_boxes(row))]
        self.landmarks = np.array([_landmarks(row_boxes(row)) for row in self.rows])

    def aligned(
        self, boxes: Mapping[str, Box], shape: tuple[int, ...], rng: np.random.Generator
    ) -> np.ndarray | None:
        """A face of like pose, laid over `boxes` in a picture of `shape`."""
        if not self.rows or not set(_LANDMARKS) <= set(boxes):
            return None
        candidates, wanted = rng.integers(len(self.rows), size=60), _landmarks(boxes)
        gaps = np.abs(_pose(self.landmarks[candidates]) - _pose(wanted)).sum(axis=-1)
        chosen = candidates[gaps.argmin()]
        points = np.column_stack([self.landmarks[chosen], np.ones(len(wanted))])
        matrix = np.linalg.lstsq(points, wanted)[0].T
        return cv2.warpAffine(
            read_picture(self.rows[chosen].file), matrix, shape[1::-1], flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )  # fmt: skip


def _landmarks(boxes: Mapping[str, Box]) -> np.ndarray:
    return np.array([centre(boxes[name]) for name in _LANDMARKS])


def _pose(landmarks: np.ndarray) -> np.ndarray:
    """The landmarks as complex numbers, with the eyes at 0 and 1."""
    points = landmarks @ np.array([1, 1j])
    return (points - points[..., :1]) / (points[..., 1:2] - points[..., :1] + 1e-6)


def _lit_like(donor: np.ndarray, pixels: np.ndarray, radius: float) -> np.ndarray:
    """Give `donor` the colour and light that `pixels` have at scales above `radius`."""
    theirs, ours = (
        cv2.GaussianBlur(rescale(one, 3 / radius).astype(np.float32), (0, 0), 3) + 8
        for one in (donor, pixels)
    )
    gain = cv2.resize(cv2.divide(ours, theirs), pixels.shape[1::-1])
    return cv2.multiply(donor, gain, dtype=cv2.CV_8U)


def _redrawn(donor: np.ndarray, face_side: float, rng: np.random.Generator) -> np.ndarray:
    """Mostly as a swap network draws a face: at a size of its own, and with plain skin."""
    change = rng.random()
    if change < 0.68:
        small = rescale(donor, min(0.7, rng.uniform(36, 130) / face_side))
        if rng.random() < 0.5:
            small = cv2.bilateralFilter(small, 5, rng.uniform(25, 90), 2)
        return cv2.resize(small, donor.shape[1::-1], interpolation=int(rng.choice([1, 2])))
    if change < 0.77:
        return sharpen(donor, rng.uniform(1, 2.5), face_side / 150)
    return jpeg(donor, int(rng.integers(12, 40))) if change < 0.84 else donor


def _tinted(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gain = np.exp(rng.normal(0, 0.07) + rng.normal(0, 0.025, 3))
    offset = rng.normal(0, 6) + rng.normal(0, 2.5, 3)
    return cv2.transform(pixels, np.column_stack([np.diag(gain), offset]))


def _blend(
    pixels: np.ndarray,
    donor: np.ndarray,
    boxes: Mapping[str, Box],
    names: list[str],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    mask: np.ndarray = np.zeros(pixels.shape[:2], np.uint8)
    face_side = float(size(boxes["face"]).max())
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    # From an ellipse to nearly a rectangle.
    outline = np.sign(circle) * np.abs(circle) ** rng.uniform(0.45, 1)
    for name in names:
        middle, reach = centre(boxes[name]), size(boxes[name]) / 2
        if name == "face":
            reach = reach * rng.uniform(0.66, 0.92, 2)
            middle = middle + (0, rng.uniform(0, 0.05) * face_side)
        else:
            reach = reach + rng.uniform(0.035, 0.075) * face_side
        corners = middle + outline * reach * rng.uniform(0.92, 1.08, (len(angles), 1))
        cv2.fillPoly(mask, [corners.astype(np.int32)], 255)
    feather = 2 * int(face_side * rng.uniform(0.01, 0.09 if "face" in names else 0.045)) + 3
    mask = cv2.stackBlur(mask, (feather, feather))
    weight = mask.astype(np.float32) / 255
    return cv2.blendLinear(donor, pixels, weight, 1 - weight), mask
