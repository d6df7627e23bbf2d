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


def self_blended(
    pixels: np.ndarray, boxes: Mapping[str, Box], whole_face: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Blend a changed copy of the face into itself, as a swap or an edit of parts would.

    The idea follows "Detecting Deepfakes with Self-Blended Images" (Shiohara and Yamasaki).
    """
    groups = [["left_eye"], ["right_eye"], ["left_eye", "right_eye"], ["nose"], ["mouth"]]
    names = [name for name in groups[rng.integers(len(groups))] if name in boxes]
    if whole_face or not names:
        names = ["face"]
    donor = _tinted(pixels, rng)
    face_side = float(size(boxes["face"]).max())
    change = rng.random()
    if change < 0.6:
        # A swap network draws the face at a size of its own.
        small = rescale(donor, min(0.6, rng.uniform(36, 130) / face_side))
        donor = cv2.resize(small, pixels.shape[1::-1], interpolation=int(rng.choice([1, 2])))
    elif change < 0.72:
        donor = sharpen(donor, rng.uniform(1, 2.5), face_side / 150)
    elif change < 0.82:
        donor = jpeg(donor, int(rng.integers(12, 40)))
    middle = centre(span(boxes[name] for name in names))
    stretch = np.exp(rng.normal(0, 0.035 if names == ["face"] else 0.08, 2))
    shift = middle * (1 - stretch) + rng.normal(0, 0.014 * face_side, 2)
    matrix = np.column_stack([np.diag(stretch), shift])
    donor = cv2.warpAffine(
        donor, matrix, pixels.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return _blend(pixels, donor, boxes, names, rng)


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
