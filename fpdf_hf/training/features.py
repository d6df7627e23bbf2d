"""Planning and cutting training views, and storing their features in resumable shards."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import save_file
from tqdm.auto import tqdm

from ..models.configuration_fpdf import CLASSES, RESNET_CROP_SIDE, TRUNK_CROP_SIDES
from ..models.files import atomic_path
from ..models.geometry import PART_NAMES, centre, kind_of, map_points, size
from ..models.locating import Locator
from ..models.measuring import MeasuredFace, measure
from ..models.modeling_base import NO_LABEL
from ..models.modeling_part_classifier import pool_tokens
from ..models.organs import cell_boxes, pool_cells
from ..models.reading import read_picture
from ..models.trunk import FACE_GRID, Trunk, to_pixel_values
from .forgeries import rendered_file
from .views import FORGED_ABOVE, REAL_BELOW, View

RECIPES = ("", "blended", "rerendered")
CLASSIFIED_NAMES = tuple(name for name in PART_NAMES if kind_of(name) in TRUNK_CROP_SIDES)
_SHARD_ROWS = 128
# Cells are stored as int8 in steps of this many standard deviations.
CELL_STEP = 1 / 24
_FORGED_SHARE = 0.45
_LOOSE_THRESHOLD = 0.35
# The cheeks and the nose, in a face's crop.
_MIDDLE = slice(76, 148, 2)

# Views a pass. Rare and recent generators get more; so do the studio, retouched and non-white
# real faces, which are the usual false alarms.
_KIND_RATES = {"real": 1.1, "gan": 2.2, "diffusion": 1.7, "swap": 1.2, "edit": 2.5}
_RECENT_GENERATORS, _RECENT_RATE = "gpt-image.*|nano-banana|flux", 4.0
_SOURCE_RATES = {
    "celebamask-hq": 0.55,
    "masked-faces": 0.6,
    "ffhq-.*": 0.8,
    "unsplash-.*|stock-.*|london-set|face-shape|utkface": 2.2,
}

MakeViews = Callable[[Any, np.ndarray, list[int], bool], list[View]]


def plan_views(rows: pd.DataFrame, count: int, renders: Path, seed: int) -> pd.DataFrame:
    """Choose `count` rows, with repeats. A longer plan begins with the shorter one."""
    rates = rows.kind.map(_KIND_RATES).fillna(_KIND_RATES["gan"])
    rates[rows.generator.str.fullmatch(_RECENT_GENERATORS)] = _RECENT_RATE
    for pattern, rate in _SOURCE_RATES.items():
        rates[rows.source.str.fullmatch(pattern)] = rate
    rng = np.random.default_rng(seed)
    passes = int(count / rates.sum() * rates.max()) + 2
    turns = (np.arange(passes)[:, None] + rng.random(len(rows))) / rates.to_numpy()
    order = np.argsort(turns, axis=None)[:count]
    plan = rows.iloc[order % len(rows)].assign(turn=order // len(rows))
    rendered = np.array([rendered_file(row, renders).exists() for row in plan.itertuples()])
    chosen = rendered | (rng.random(count) < _FORGED_SHARE)
    return plan.assign(forge=chosen & (plan.kind == "real") & (plan.occlusion == ""))


class ViewCutter:
    """Makes planned views, and finds and measures their faces as inference does."""

    def __init__(self, locator: Locator, make_views: MakeViews, seed: int) -> None:
        self.locator, self.make_views, self.seed = locator, make_views, seed

    def cut(self, plan: pd.DataFrame) -> tuple[list[MeasuredFace], dict[str, np.ndarray]]:
        """The faces that the detector finds, and a column for each thing known about them."""
        faces, columns = [], defaultdict(list)
        for start in range(0, len(plan), 16):
            views = [
                (row.Index, view)
                for row in plan[start : start + 16].itertuples()
                for view in self.make_views(
                    row, read_picture(row.file), [self.seed, row.Index, row.turn], row.forge
                )
            ]
            requests = [(view.pixels, view.face) for _, view in views]
            portraits = self.locator.look_closely(requests, _LOOSE_THRESHOLD)
            for (index, view), portrait in zip(views, portraits, strict=True):
                if portrait:
                    faces.append(measure(portrait))
                    for name, value in _describe(index, view, faces[-1]).items():
                        columns[name].append(value)
        return faces, {name: np.array(values) for name, values in columns.items()}


@torch.inference_mode()
def write_shards(
    cutter: ViewCutter,
    plan: pd.DataFrame,
    trunk: Trunk | None,
    folder: Path,
    share: slice = slice(None),
    with_cells: bool = True,
) -> list[Path]:
    """Store the features of a `trunk`, or without one the crops that a ResNet trains on.

    Writes the missing shards among this process's `share`, and names them all. Only the
    organ transformer reads the cells, which take most of the space.
    """
    starts = range(0, len(plan), _SHARD_ROWS)
    files = {start: folder / f"{start // _SHARD_ROWS:05}.safetensors" for start in starts}
    for start in tqdm([start for start in starts[share] if not files[start].exists()], "Views"):
        faces, arrays = cutter.cut(plan[start : start + _SHARD_ROWS])
        if faces:
            arrays |= _features(faces, trunk) if trunk else _crops(faces)
        if not with_cells:
            arrays.pop("cells", None)
        with atomic_path(files[start]) as path:
            save_file(arrays, path)
    return list(files.values())


def _features(faces: list[MeasuredFace], trunk: Trunk) -> dict[str, np.ndarray]:
    device, dtype = trunk.positions.device, trunk.positions.dtype
    shape = (len(faces), len(CLASSIFIED_NAMES), 3 * len(trunk.token_mean))
    pooled, cells = np.zeros(shape, np.float16), []
    for column, name in enumerate(CLASSIFIED_NAMES):
        side = TRUNK_CROP_SIDES[kind_of(name)]
        seen = [
            index
            for index, face in enumerate(faces)
            if name == "face" or (name in face.sightings and face.sightings[name].size_ratio >= 1)
        ]
        step = 4 * (224 // side) ** 2
        for batch in (seen[at : at + step] for at in range(0, len(seen), step)):
            crops = np.stack([faces[index].crop(name, side) for index in batch])
            tokens = trunk(to_pixel_values(crops, device, dtype)).float()
            pooled[batch, column] = pool_tokens(tokens).cpu().numpy()
            if name == "face":
                boxes = torch.from_numpy(np.stack([faces[i].organ_boxes for i in batch]))
                steps = pool_cells(tokens[:, 1:], boxes.to(device), FACE_GRID) / CELL_STEP
                cells.append(steps.round().clamp(-127, 127).to("cpu", torch.int8).numpy())
    return {"parts": pooled, "cells": np.concatenate(cells)}


def _crops(faces: list[MeasuredFace]) -> dict[str, np.ndarray]:
    blank = np.zeros((RESNET_CROP_SIDE, RESNET_CROP_SIDE, 3), np.uint8)
    crops = [
        [f.crop(n, RESNET_CROP_SIDE) if n in f.sightings else blank for n in CLASSIFIED_NAMES]
        for f in faces
    ]
    return {"parts": np.array(crops)}


def _describe(index: int, view: View, face: MeasuredFace) -> dict[str, Any]:
    label = CLASSES.index(view.kind)
    # Size in pixels, confidence and sharpness; all 0 for a part that was not found.
    measures, places = np.zeros((len(PART_NAMES), 3), np.float32), np.zeros((len(PART_NAMES), 2))
    for name, seen in face.sightings.items():
        measures[PART_NAMES.index(name)] = size(seen.box).max(), seen.confidence, seen.sharpness
        places[PART_NAMES.index(name)] = centre(seen.box)
    cells = cell_boxes(torch.from_numpy(face.organ_boxes)[None])[0].numpy()
    part_labels = _labels_at(places, view, label)
    part_labels[PART_NAMES.index("face")] = label
    return {
        "row": index,
        "label": label,
        "recipe": RECIPES.index(view.recipe),
        "detail": view.detail,
        "covered": view.covered,
        "tight": view.tight,
        "brightness": float(np.median(face.face_crop[_MIDDLE, _MIDDLE].mean(axis=-1))),
        "measures": measures,
        "part_labels": part_labels,
        "cell_labels": _labels_at(map_points(centre(cells), face.crop_to_picture), view, label),
    }


def _labels_at(points: np.ndarray, view: View, label: int) -> np.ndarray:
    x, y = points.clip(0, np.array(view.forged.shape[::-1]) - 1).astype(int).T
    level = view.forged[y, x]
    real = (level < REAL_BELOW) | (label == 0)
    return np.select([real, level > FORGED_ABOVE], [0, label], NO_LABEL).astype(np.int8)


@torch.no_grad()
def standardise(trunk: Trunk, crops: np.ndarray) -> None:
    """Set the trunk's output statistics from some training faces."""
    batches = to_pixel_values(crops, trunk.positions.device, trunk.positions.dtype).split(8)
    patches = torch.cat([trunk(batch)[:, 1:].flatten(0, 1) for batch in batches])
    trunk.token_mean.copy_(patches.mean(dim=0))
    trunk.token_deviation.copy_(patches.std(dim=0))
    # Rounded now, so that the features that train the heads are the shipped trunk's.
    trunk.half().float()
