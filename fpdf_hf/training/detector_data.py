"""Training pictures for the part detector, composed afresh from thumbnails of the corpus."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import torch
from tqdm.contrib.concurrent import thread_map
from ultralytics.data import YOLODataset

from ..models.configuration_fpdf import CORNEA_ENLARGEMENT
from ..models.files import atomic_path
from ..models.geometry import (
    PADDING_GREY,
    PART_KINDS,
    Box,
    area,
    box_around,
    centre,
    clip_box,
    intersection,
    kind_of,
    similarity,
    size,
)
from ..models.reading import read_picture
from .degradations import jpeg, recolour, rescale
from .occluders import Occluders
from .part_labels import PartLabels, catalogue_labels, doubting_dark_eyes, window

SIDE = 192
_THUMBNAIL_FACE = 168
_WHOLE = np.array([0, 0, SIDE, SIDE], np.float32)
_ORIGIN = np.zeros(2)
# Sunglasses are rare, and only rows with a segmentation mask know about ears and hair.
_OCCLUSION_WEIGHTS = {"": 1.0, "mask": 1.6, "sunglasses": 14.0}
_SEGMENTED_WEIGHT = 1.8

Sample = tuple[np.ndarray, list[tuple[str, Box]], frozenset[str]]


def paper_homography(share: float, mirrored: bool) -> np.ndarray:
    """The ensemble paper's turn of a head, with its `c` as a share of the picture's side."""
    c, s = share * SIDE, SIDE
    turned = [(c, 0), (s - c, c), (s - c, s - c), (c, s)]
    if mirrored:
        turned = [(c, c), (s - c, 0), (s - c, s), (c, s - c)]
    corners = [(0, 0), (s, 0), (s, s), (0, s)]
    return cv2.getPerspectiveTransform(np.array(corners, np.float32), np.array(turned, np.float32))


def _thumbnail(row: Any, folder: Path) -> tuple[bytes, PartLabels]:
    labels = catalogue_labels(row)
    face = labels.boxes["face"]
    scale = min(1.0, _THUMBNAIL_FACE / float(size(face).max()))
    x0, y0, x1, y1 = box_around(centre(face), 3 * size(face).max()).clip(0).astype(int)
    labels = labels.mapped(similarity(np.array([x0, y0]), _ORIGIN, scale))
    file = folder / f"{Path(row.file).stem}.jpg"
    if not file.exists():
        region = read_picture(row.file)[y0:y1, x0:x1]
        small = cv2.resize(region, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        with atomic_path(file) as path:
            cv2.imwrite(str(path), small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
    return file.read_bytes(), labels


def _decode(content: bytes, reduced: bool = False) -> np.ndarray:
    flag = cv2.IMREAD_REDUCED_COLOR_4 if reduced else cv2.IMREAD_COLOR
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flag)
    assert pixels is not None
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


class DetectorPictures(torch.utils.data.Dataset[dict[str, Any]]):
    """Close-ups, crowded scenes and pictures without people, in ultralytics' sample format."""

    collate_fn = staticmethod(YOLODataset.collate_fn)

    def __init__(
        self, rows: pd.DataFrame, scenery: pd.DataFrame, data_dir: Path, length: int, seed: int
    ) -> None:
        faces = rows[(rows["head"] != "") & (rows.other_faces == "0")]
        self.faces = thread_map(
            _thumbnail,
            list(faces.itertuples()),
            itertools.repeat(data_dir / "thumbnails"),
            desc="Thumbnails",
            max_workers=torch.get_num_threads(),
        )
        weights = faces.occlusion.map(_OCCLUSION_WEIGHTS).to_numpy()
        weights = weights * np.where(faces.mask_file != "", _SEGMENTED_WEIGHT, 1)
        self.cumulative_share = np.cumsum(weights) / weights.sum()
        self.scenery = [_at_most(read_picture(file), 400) for file in scenery.file]
        self.occluders = Occluders(data_dir)
        self.length, self.seed, self.epoch = length, seed, 0

    def __len__(self) -> int:
        return self.length

    def compose(self, rng: np.random.Generator, shares: tuple[float, float, float]) -> Sample:
        """A close-up, a scene or a picture without people, as likely as their `shares` say."""
        make = [self._close_up, self._scene, self._nobody][rng.choice(3, p=shares)]
        pixels, objects, unknown_kinds = make(rng)
        if rng.random() < 0.7:
            pixels = recolour(pixels, rng, strength=1.6)
        if rng.random() < 0.25:
            pixels = jpeg(pixels, int(rng.integers(25, 90)))
        return pixels, objects, unknown_kinds

    def __getitem__(self, index: int) -> dict[str, Any]:
        rng = np.random.default_rng([self.seed, self.epoch, index])
        pixels, objects, unknown_kinds = self.compose(rng, shares=(0.64, 0.26, 0.1))
        kept = [
            (PART_KINDS.index(kind), clip_box(box, SIDE, SIDE))
            for kind, box in objects
            if intersection(box, _WHOLE) > (0.35 if kind == "face" else 0.55) * area(box)
        ]
        boxes = np.array([box for _, box in kept], np.float32).reshape(-1, 4) / SIDE
        centres = centre(boxes)
        if rng.random() < 0.5:
            pixels, centres[:, 0] = cv2.flip(pixels, 1), 1 - centres[:, 0]
        return {
            "img": torch.from_numpy(pixels).permute(2, 0, 1),
            "cls": torch.tensor([kind for kind, _ in kept], dtype=torch.float32).view(-1, 1),
            "bboxes": torch.from_numpy(np.concatenate([centres, size(boxes)], axis=1)),
            "batch_idx": torch.zeros(len(kept)),
            "known_kinds": [kind not in unknown_kinds for kind in PART_KINDS],
            "im_file": str(index),
            "ori_shape": (SIDE, SIDE),
            "ratio_pad": ((1.0, 1.0), (0, 0)),
        }

    def _draw_face(self, rng: np.random.Generator) -> tuple[bytes, PartLabels]:
        return self.faces[np.searchsorted(self.cumulative_share, rng.random())]

    def _close_up(self, rng: np.random.Generator) -> Sample:
        content, labels = self._draw_face(rng)
        source = _decode(content)
        labels = doubting_dark_eyes(labels, source)
        face = labels.boxes["face"]
        if rng.random() < 0.12:
            source = _cropped_tightly(source, face, rng)
            outside = np.where((source == PADDING_GREY[0]).all(axis=2), 255, 0).astype(np.uint8)
            labels = labels.under(outside)
        share = rng.uniform(0.6, 0.88) if rng.random() < 0.75 else rng.uniform(0.3, 1.1)
        target = SIDE / 2 + rng.normal(0, 8 + 60 * max(0, 0.6 - share), 2)
        matrix = similarity(centre(face), target, share * SIDE / size(face).max(), _lean(rng))
        if rng.random() < 0.15:
            turn = rng.choice([1 / 3, 1 / 4, 1 / 6, 1 / 8, 1 / 12], p=[0.1, 0.2, 0.2, 0.25, 0.25])
            matrix = paper_homography(turn, rng.random() < 0.5) @ matrix
        border = PADDING_GREY if rng.random() < 0.8 else [int(rng.choice([0, 255]))] * 3
        pixels = cv2.warpPerspective(source, matrix, (SIDE, SIDE), borderValue=border)
        labels = labels.mapped(matrix)
        if rng.random() < 0.36:
            labels = labels.under(self.occluders.cover(pixels, labels.boxes, rng))
        if rng.random() < 0.3:
            pixels = cv2.resize(rescale(pixels, rng.uniform(0.25, 0.7)), (SIDE, SIDE))
        if share < 0.45:
            labels = replace(labels, unknown_kinds=labels.unknown_kinds | {"cornea"})
        visible = [(kind_of(name), _as_learned(name, box)) for name, box in labels.visible.items()]
        return pixels, visible, labels.unknown_kinds

    def _scene(self, rng: np.random.Generator) -> Sample:
        pixels, taken = self._backdrop(rng), list[Box]()
        usual_side = np.exp(rng.uniform(np.log(12), np.log(64)))
        for _ in range(rng.integers(1, 3 + int(200 / usual_side))):
            side = max(11.0, usual_side * rng.uniform(0.75, 1.3))
            target = rng.uniform(0.3 * side, SIDE - 0.3 * side, 2)
            reach = side * rng.uniform(1.1, 3, 2)
            room = box_around(target + (0, rng.uniform(0, 0.15) * reach[1]), reach)
            if taken and intersection(room, np.stack(taken)).any():
                continue
            x0, y0, x1, y1 = clip_box(room, SIDE, SIDE).astype(int)
            patch = pixels[y0:y1, x0:x1].copy()
            if rng.random() < 0.12:
                # A pasted edge alone must not look like a face.
                patch = self._backdrop(rng)[y0:y1, x0:x1]
            else:
                face = self._paste_face(patch, target - (x0, y0), side, rng)
                taken.append(face + np.array([x0, y0, x0, y0]))
            pixels[y0:y1, x0:x1] = patch
        return pixels, [("face", box) for box in taken], frozenset(PART_KINDS[1:])

    def _paste_face(
        self, patch: np.ndarray, target: np.ndarray, side: float, rng: np.random.Generator
    ) -> Box:
        content, labels = self._draw_face(rng)
        face = labels.boxes["face"]
        scale = side / size(face).max()
        reduced = bool(scale < 0.25)
        source = rescale(_decode(content, reduced), scale * (4 if reduced else 1))
        matrix = similarity(centre(face) * scale, target, degrees=_lean(rng))
        cv2.warpAffine(
            source, matrix[:2], patch.shape[1::-1], patch, borderMode=cv2.BORDER_TRANSPARENT
        )
        boxes = labels.mapped(matrix @ similarity(_ORIGIN, _ORIGIN, scale)).boxes
        if rng.random() < 0.15:
            self.occluders.cover(patch, boxes, rng)
        return boxes["face"]

    def _nobody(self, rng: np.random.Generator) -> Sample:
        return self._backdrop(rng), [], frozenset()

    def _backdrop(self, rng: np.random.Generator) -> np.ndarray:
        source = self.scenery[rng.integers(len(self.scenery))]
        if rng.random() < 0.5:
            # Clothes and hands, which the pictures without people lack.
            content, labels = self._draw_face(rng)
            body = _decode(content)[int(labels.boxes["face"][3]) :]
            source = body if len(body) > 0.6 * _THUMBNAIL_FACE else source
        extent = np.array(source.shape[1::-1])
        scale = SIDE / extent.max() * np.exp(rng.uniform(-0.3, 1.2))
        matrix = similarity(extent * rng.uniform(0.3, 0.7, 2), centre(_WHOLE), scale, _lean(rng))
        border = cv2.BORDER_REFLECT if rng.random() < 0.6 else cv2.BORDER_CONSTANT
        return cv2.warpAffine(
            source, matrix[:2], (SIDE, SIDE), borderMode=border, borderValue=PADDING_GREY
        )


def _as_learned(name: str, box: Box) -> Box:
    return box_around(centre(box), size(box) * CORNEA_ENLARGEMENT) if "cornea" in name else box


def _lean(rng: np.random.Generator) -> float:
    """Degrees: mostly upright, often tilted, now and then on its side or upside down."""
    choices = [
        rng.normal(0, 6),
        rng.uniform(-45, 45),
        rng.choice([90, -90, 180]) + rng.normal(0, 15),
    ]
    return float(rng.choice(choices, p=[0.76, 0.16, 0.08]))


def _cropped_tightly(source: np.ndarray, face: Box, rng: np.random.Generator) -> np.ndarray:
    kept = face + np.array([-1, -1, 1, 1]) * rng.uniform(-0.13, 0.1, 4) * size(face).max()
    cropped = np.full_like(source, PADDING_GREY[0])
    window(cropped, kept)[:] = window(source, kept)
    return cropped


def _at_most(pixels: np.ndarray, side: int) -> np.ndarray:
    return rescale(pixels, min(1.0, side / max(pixels.shape)))
