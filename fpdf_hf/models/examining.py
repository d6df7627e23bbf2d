"""Running the classifiers on measured faces."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from .configuration_fpdf import CLASSIFIED_KINDS
from .evidence import FaceEvidence
from .geometry import kind_of
from .measuring import MeasuredFace
from .modeling_part_classifier import pool_tokens
from .organs import ORGAN_NAMES, cell_boxes, pool_cells
from .trunk import FACE_GRID, PATCH_SIDE, to_pixel_values

_FACE_SIDE = FACE_GRID * PATCH_SIDE


class OrganReader(torch.nn.Module):
    """The organ transformer as a function of cell features alone, which a runtime can trace."""

    def __init__(self, organ_transformer: torch.nn.Module) -> None:
        super().__init__()
        self.organ_transformer = organ_transformer

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, ...]:
        output = self.organ_transformer(features=features)
        return output.organ_votes, _log_odds(output.organ_logits), _log_odds(output.cell_logits)


def examine_faces(
    faces: Sequence[MeasuredFace],
    model: Any,
    trunk: Callable[[torch.Tensor], torch.Tensor],
    read_organs: Callable[[torch.Tensor], Sequence[torch.Tensor]],
) -> list[FaceEvidence]:
    """Score `faces` in one batch, with `trunk` and `read_organs` standing for `model`'s own."""

    def pixel_values(crops: list[tuple[int, str]], side: int) -> torch.Tensor:
        stack = np.stack([faces[index].crop(name, side) for index, name in crops])
        return to_pixel_values(stack, model.device, model.dtype)

    whole = [(index, "face") for index in range(len(faces))]
    voting = {
        kind: [
            (index, name)
            for index, face in enumerate(faces)
            for name, seen in face.sightings.items()
            if kind_of(name) == kind and not seen.flaw
        ]
        for kind in CLASSIFIED_KINDS
    }
    classifiers = {kind: model.stages[f"{kind}_classifier"] for kind in voting if voting[kind]}

    # Crops of one size pass the shared trunk together, and the face passes it only once.
    face_values = pixel_values(whole, _FACE_SIDE)
    face_tokens = trunk(face_values)
    features = dict(zip(whole, pool_tokens(face_tokens), strict=True))
    by_side: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for kind, classifier in classifiers.items():
        if classifier.backbone is None and kind != "face":
            by_side[classifier.config.crop_side] += voting[kind]
    for side, crops in by_side.items():
        features.update(zip(crops, pool_tokens(trunk(pixel_values(crops, side))), strict=True))

    part_logits: list[dict[str, float]] = [{} for _ in faces]
    for kind, classifier in classifiers.items():
        if classifier.backbone is None:
            output = classifier(features=torch.stack([features[crop] for crop in voting[kind]]))
        else:
            output = classifier(pixel_values(voting[kind], classifier.config.crop_side))
        for (index, name), odds in zip(
            voting[kind], _log_odds(output.logits).tolist(), strict=True
        ):
            part_logits[index][name] = odds

    boxes = torch.from_numpy(np.stack([face.organ_boxes for face in faces]))
    if own_trunk := model.stages["organ_transformer"].backbone:
        face_tokens = own_trunk(face_values)
    cells = pool_cells(face_tokens[:, 1:], boxes.to(model.device), FACE_GRID)
    votes, organ_logits, cell_logits = (value.float().cpu().numpy() for value in read_organs(cells))
    places = cell_boxes(boxes).numpy()
    return [
        FaceEvidence(
            sightings=face.sightings,
            part_logits=part_logits[index],
            organ_logits=dict(zip(ORGAN_NAMES, organ_logits[index].tolist(), strict=True)),
            organ_votes=dict(zip(ORGAN_NAMES, votes[index], strict=True)),
            cell_logits=cell_logits[index],
            cell_boxes=places[index],
            crop_to_picture=face.crop_to_picture,
        )
        for index, face in enumerate(faces)
    ]


def _log_odds(logits: torch.Tensor) -> torch.Tensor:
    return logits[..., 1] - logits[..., 0]
