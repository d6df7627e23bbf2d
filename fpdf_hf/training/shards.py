"""Reading stored views, and drawing them so that nothing but forgery predicts the label."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import safe_open

from ..models.configuration_fpdf import CLASSES
from ..models.geometry import PART_NAMES, kind_of
from ..models.measuring import Sighting
from ..models.modeling_base import NO_LABEL
from ..models.organs import CELL_ORGANS, ORGAN_NAMES
from ..models.trunk import to_pixel_values
from .features import CELL_STEP, CLASSIFIED_NAMES

_DETAIL_BINS = (90, 130, 190, 280, 400)
# Half of the corpus's dark faces are fake, and a sixth of its light ones.
_BRIGHTNESS_BINS = (95, 140)
_STRATA_SHAPE = (len(_BRIGHTNESS_BINS) + 1, len(_DETAIL_BINS) + 1, 2, 2)
STRATA = int(np.prod(_STRATA_SHAPE))
_ORGAN_COLUMNS = [PART_NAMES.index(name) for name in ORGAN_NAMES]
_ORGAN_DROPOUT = 0.15
_SELF_MADE_WEIGHT = 0.7
_SELF_MADE_SHIFT = CLASSES.index("self_made_swap") - CLASSES.index("swap")

Batch = dict[str, torch.Tensor]


class Views:
    """What is known about some views. `table` has a row for each."""

    def __init__(self, column: Callable[[str], np.ndarray]) -> None:
        names = ("row", "label", "recipe", "detail", "covered", "tight", "brightness")
        self.table = pd.DataFrame({name: column(name) for name in names})
        shift = _SELF_MADE_SHIFT * (self.table.recipe > 0).to_numpy(np.int8)
        self.table["label"] += shift
        self.part_labels, self.cell_labels = (
            labels + shift[:, None] * (labels > 0)
            for labels in (column("part_labels"), column("cell_labels"))
        )
        self.measures = column("measures")
        self.weights = np.array(
            [
                [
                    Sighting(name, np.array([0, 0, side, side]), confidence, sharpness).organ_weight
                    for name, (side, confidence, sharpness) in zip(PART_NAMES, view, strict=True)
                ]
                for view in self.measures.tolist()
            ],
            np.float32,
        )

    def part_examples(self, kind: str) -> pd.DataFrame:
        """A row per clear, labelled crop of this kind of part, with its `view` and `name`."""
        tables = []
        for name in (name for name in CLASSIFIED_NAMES if kind_of(name) == kind):
            column = PART_NAMES.index(name)
            table = self.table.assign(view=self.table.index, name=name)
            table["label"] = self.part_labels[:, column]
            tables.append(table[(self.weights[:, column] > 0) & (table.label != NO_LABEL)])
        return pd.concat(tables, ignore_index=True)

    def organ_targets(self, views: np.ndarray) -> Batch:
        weights = torch.from_numpy(self.weights[views][:, _ORGAN_COLUMNS])
        organ_labels = torch.from_numpy(self.part_labels[views][:, _ORGAN_COLUMNS])
        cell_labels = torch.from_numpy(self.cell_labels[views])
        seen = weights > 0
        # So that any group of organs, with or without the whole face, gives a sound score.
        weights = weights * (torch.rand(weights.shape) > _ORGAN_DROPOUT)
        kind_labels = torch.from_numpy(self.table.label.to_numpy()[views])
        informed = ((weights > 0) & (organ_labels == kind_labels[:, None])).any(dim=1)
        return {
            "organ_weights": weights,
            "kind_labels": kind_labels.where(informed, NO_LABEL),
            "organ_labels": organ_labels.where(seen, NO_LABEL),
            "cell_labels": cell_labels.where(seen[:, CELL_ORGANS], NO_LABEL),
        }


class StoredViews(Views):
    """All shards of a folder; their features stay on disk."""

    def __init__(self, files: Sequence[Path]) -> None:
        shards = [shard for file in files if (shard := safe_open(file, "pt")).keys()]
        super().__init__(lambda name: np.concatenate([_column(one, name) for one in shards]))
        # Views into memory maps: nothing is read until a batch asks for it.
        self.parts = [view for shard in shards for view in shard.get_tensor("parts")]
        held = [shard for shard in shards if "cells" in shard.keys()]  # noqa: SIM118
        self.cells = [view for shard in held for view in shard.get_tensor("cells")]

    def part_batch(self, examples: pd.DataFrame) -> Batch:
        values = torch.stack(
            [
                self.parts[view][CLASSIFIED_NAMES.index(name)]
                for view, name in zip(examples.view, examples.name, strict=True)
            ]
        )
        labels = {"kind_labels": torch.tensor(examples.label.to_numpy())}
        if values.dtype != torch.uint8:
            return labels | {"features": values.float()}
        pixels = to_pixel_values(values.numpy(), values.device, torch.float32)
        return labels | {"pixel_values": pixels.contiguous(memory_format=torch.channels_last)}

    def organ_batch(self, examples: pd.DataFrame, dtype: torch.dtype) -> Batch:
        views = examples.view.to_numpy()
        cells = torch.stack([self.cells[view] for view in views])
        return self.organ_targets(views) | {"features": cells.to(dtype).mul_(CELL_STEP)}


def _column(shard: Any, name: str) -> np.ndarray:
    # The shards of 0.2.0 and before have no brightness; one value for all ignores it.
    if name == "brightness" and name not in shard.keys():  # noqa: SIM118
        return np.zeros(len(shard.get_tensor("label")))
    return shard.get_tensor(name).numpy()


def strata(examples: pd.DataFrame) -> np.ndarray:
    """A number below `STRATA` for each example's brightness, size, cover and crop."""
    shades = np.digitize(examples.brightness, _BRIGHTNESS_BINS)
    sizes = np.digitize(examples.detail, _DETAIL_BINS)
    return np.ravel_multi_index((shades, sizes, examples.covered, examples.tight), _STRATA_SHAPE)


def balancing_weights(examples: pd.DataFrame) -> np.ndarray:
    """Weights under which real and fake weigh the same in each of the `strata`."""
    fake = examples.label > 0
    weights = pd.Series(np.where(fake & (examples.recipe > 0), _SELF_MADE_WEIGHT, 1.0), fake.index)
    stratum = strata(examples)
    whole = weights.groupby(stratum).transform("sum")
    return (weights * whole / 2 / weights.groupby([stratum, fake]).transform("sum")).to_numpy()


class Draws(torch.utils.data.Dataset[int]):
    """Examples repeated by their balancing weights, over `passes` passes, for one epoch."""

    def __init__(
        self, examples: pd.DataFrame, make_batch: Callable[[pd.DataFrame], Batch], passes: float
    ) -> None:
        self.examples, self.make_batch = examples, make_batch
        reach = np.cumsum(balancing_weights(examples))
        steps = np.linspace(0, reach[-1], max(1, round(passes * len(examples))), endpoint=False)
        self.order = np.searchsorted(reach, steps, side="right")

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, index: int) -> int:
        return int(self.order[index])

    def collate(self, indices: list[Any]) -> Batch:
        return self.make_batch(self.examples.iloc[indices])
