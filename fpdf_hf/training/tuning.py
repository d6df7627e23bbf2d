"""Tuning the trunk together with its trained heads, on views that are made as they are needed."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from transformers import set_seed

from ..models.configuration_fpdf import TRUNK_CROP_SIDES
from ..models.modeling_base import as_in_training, focal_loss
from ..models.modeling_part_classifier import PartClassifier, pool_tokens
from ..models.organs import pool_cells
from ..models.trunk import FACE_GRID, Trunk, to_pixel_values
from .features import ViewCutter
from .heads import Schedule, fit
from .shards import STRATA, Batch, Views, strata

# The trained heads read faint directions of the features, which larger steps would wash out.
TUNING = Schedule(passes=1, batch_size=20, learning_rate=1e-5, weight_decay=0.05)
_HEAD_LEARNING_RATE = 6e-5
# The share of the clear part crops that a batch holds.
_CROP_SHARE = 0.35
_PART_LOSS_WEIGHT = 0.35


class Judges(nn.Module):
    """The trunk and the stages that share it, under one loss."""

    counts: torch.Tensor

    def __init__(self, trunk: Trunk, stages: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.trunk, self.stages = trunk, nn.ModuleDict(stages)
        # How many real and how many fake views each stratum has had.
        self.register_buffer("counts", torch.full((STRATA, 2), 5.0))
        self.register_load_state_dict_pre_hook(_widen_counts)

    def forward(
        self, faces: Batch, organs: Batch, parts: dict[str, Batch]
    ) -> dict[str, torch.Tensor]:
        self.counts.index_put_(
            (faces["strata"], faces["fake"]), self.counts.new_ones(()), accumulate=True
        )
        prior_odds = self.counts.log().diff()[faces["strata"]]
        tokens = self.trunk(faces["pixel_values"])
        output = self.stages["organ_transformer"](
            features=pool_cells(tokens[:, 1:], faces["organ_boxes"], FACE_GRID),
            **{name: value for name, value in organs.items() if name != "kind_labels"},
        )
        loss = output.loss + _loss(output.kind_logits, organs["kind_labels"], prior_odds)
        for name, crops in parts.items():
            if "pixel_values" in crops:
                features = pool_tokens(self.trunk(crops["pixel_values"]))
            else:
                features = pool_tokens(tokens)[crops["views"]]
            classifier: Any = self.stages[name]
            loss = loss + _PART_LOSS_WEIGHT * _loss(
                classifier(features=features).kind_logits,
                crops["kind_labels"],
                prior_odds[crops["views"]],
                classifier.config.focal_gamma,
            )
        return {"loss": loss}


def _widen_counts(_: nn.Module, weights: dict[str, torch.Tensor], prefix: str, *__: Any) -> None:
    """The checkpoints of 0.2.0 count all brightnesses together."""
    counts = weights[f"{prefix}counts"]
    copies = STRATA // len(counts)
    weights[f"{prefix}counts"] = counts.repeat(copies, 1) / copies


def _loss(
    kind_logits: torch.Tensor, labels: torch.Tensor, prior_odds: torch.Tensor, gamma: float = 0.0
) -> torch.Tensor:
    """Adds the odds that a view's stratum gives, so that the model need not learn them."""
    logits = torch.cat([kind_logits[:, :1] - prior_odds, kind_logits[:, 1:]], dim=1)
    return focal_loss(as_in_training(logits), labels, gamma)


def make_batch(
    cutter: ViewCutter, plan: pd.DataFrame, kinds: Mapping[str, str], positions: list[int]
) -> dict[str, Any]:
    """The input of `Judges` for some rows of `plan`; `kinds` has each classifier's part."""
    faces, columns = cutter.cut(plan.iloc[positions])
    views, rng = Views(columns.__getitem__), np.random.default_rng([cutter.seed, *positions])

    def pixel_values(crops: list[np.ndarray]) -> torch.Tensor:
        return to_pixel_values(np.stack(crops), torch.device("cpu"), torch.float32)

    parts = {}
    for name, kind in kinds.items():
        examples = views.part_examples(kind)
        if examples.empty:
            continue
        if kind != "face":
            count = int(np.ceil(_CROP_SHARE * len(examples)))
            examples = examples.sample(count, random_state=rng)
        parts[name] = {
            "views": torch.tensor(examples.view.to_numpy()),
            "kind_labels": torch.tensor(examples.label.to_numpy()),
        }
        if kind != "face":
            crops = zip(examples.view, examples.name, strict=True)
            parts[name]["pixel_values"] = pixel_values(
                [faces[view].crop(part, TRUNK_CROP_SIDES[kind]) for view, part in crops]
            )
    return {
        "faces": {
            "pixel_values": pixel_values([face.face_crop for face in faces]),
            "organ_boxes": torch.from_numpy(np.stack([face.organ_boxes for face in faces])),
            "strata": torch.from_numpy(strata(views.table)),
            "fake": torch.tensor(views.table.label.gt(0).to_numpy(np.int64)),
        },
        "organs": views.organ_targets(np.arange(len(faces))),
        "parts": parts,
    }


def tune(judges: Judges, cutter: ViewCutter, plan: pd.DataFrame, folder: Path, **run: Any) -> None:
    """Train `judges` in place on the views of `plan`, in its order."""
    set_seed(run["seed"])
    block: Any
    for block in judges.trunk.blocks:
        # On a CPU, the backward pass of plain attention is the quicker one.
        block.attn.fused_attn = run["device"] != "cpu"
    kinds = {
        name: stage.config.part
        for name, stage in judges.stages.items()
        if isinstance(stage, PartClassifier)
    }
    collate = partial(make_batch, cutter, plan, kinds)
    optimizer = _optimizer(judges)
    fit(
        judges, range(len(plan)), collate, TUNING, folder, optimizer=optimizer, shuffle=False, **run
    )
    judges.eval()


def _optimizer(judges: Judges) -> torch.optim.Optimizer:
    trunk = judges.trunk
    patches = trunk.patch_embedding.weight
    others = [weight for weight in trunk.parameters() if weight is not patches]
    groups: list[dict[str, Any]] = [
        {"params": others},
        # Its weights are small, and its gradient is ten times that of any block.
        {"params": [patches], "lr": TUNING.learning_rate / 5},
        {"params": judges.stages.parameters(), "lr": _HEAD_LEARNING_RATE},
    ]
    return torch.optim.AdamW(
        groups, TUNING.learning_rate, weight_decay=TUNING.weight_decay, fused=True
    )
