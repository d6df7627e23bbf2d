"""What the networks found, as plain CPU data from which verdicts are cheap to draw."""

from dataclasses import dataclass, field

import numpy as np

from .measuring import Sighting
from .report import Provenance


@dataclass(frozen=True)
class FaceEvidence:
    """Logits are the log odds of fake; dictionaries go by part name.

    Attributes:
        part_logits: from the part classifiers.
        organ_logits: from each organ's own head.
        organ_votes: each organ's term of the group classifier, over real and the kinds of fake.
        cell_boxes: `(cells, 4)` shares of the face crop, which `crop_to_picture` maps back.
    """

    sightings: dict[str, Sighting]
    part_logits: dict[str, float]
    organ_logits: dict[str, float]
    organ_votes: dict[str, np.ndarray]
    cell_logits: np.ndarray
    cell_boxes: np.ndarray
    crop_to_picture: np.ndarray


@dataclass(frozen=True)
class Evidence:
    source: str | None
    size: tuple[int, int] = (0, 0)
    faces: list[FaceEvidence] = field(default_factory=list)
    faces_left_out: int = 0
    provenance: Provenance | None = None
    error: str | None = None
