"""The organs that the organ transformer reads, and the cells that each is cut into."""

import torch

from .geometry import kind_of

# Each organ's usual box in a face crop, as shares of the crop's side.
USUAL_BOXES = {
    "face": (0.13, 0.07, 0.87, 0.93),
    "right_eye": (0.27, 0.30, 0.42, 0.35),
    "left_eye": (0.58, 0.30, 0.73, 0.35),
    "nose": (0.39, 0.33, 0.61, 0.58),
    "mouth": (0.35, 0.63, 0.65, 0.75),
    "right_eyebrow": (0.20, 0.20, 0.45, 0.28),
    "left_eyebrow": (0.55, 0.20, 0.80, 0.28),
    "right_ear": (0.04, 0.32, 0.15, 0.60),
    "left_ear": (0.85, 0.32, 0.96, 0.60),
}
ORGAN_NAMES = tuple(USUAL_BOXES)
# Rows and columns of cells.
GRIDS = {"face": (6, 6), "eye": (2, 4), "nose": (4, 2), "mouth": (2, 4), "eyebrow": (2, 4),
         "ear": (4, 2)}  # fmt: skip
CELL_COUNTS = [GRIDS[kind_of(name)][0] * GRIDS[kind_of(name)][1] for name in ORGAN_NAMES]
_MARGIN = 0.035


def _cell_layout() -> tuple[list[int], list[tuple[float, float, float, float]]]:
    organs, places = [], []
    for index, name in enumerate(ORGAN_NAMES):
        rows, columns = GRIDS[kind_of(name)]
        # A left organ is read mirrored, so that both sides share one transformer.
        order = range(columns)[:: -1 if name.startswith("left") else 1]
        for row in range(rows):
            places += [
                (c / columns, row / rows, (c + 1) / columns, (row + 1) / rows) for c in order
            ]
            organs += [index] * columns
    return organs, places


CELL_ORGANS, _CELL_PLACES = _cell_layout()


def cell_boxes(organ_boxes: torch.Tensor) -> torch.Tensor:
    """Cut `(batch, organs, 4)` boxes, a little enlarged, into `(batch, cells, 4)` boxes."""
    boxes = organ_boxes[:, CELL_ORGANS]
    origin, extent = boxes[..., :2] - _MARGIN, boxes[..., 2:] - boxes[..., :2] + 2 * _MARGIN
    places = torch.tensor(_CELL_PLACES, dtype=boxes.dtype, device=boxes.device)
    return torch.cat([origin + extent * places[:, :2], origin + extent * places[:, 2:]], dim=-1)


def pool_cells(patches: torch.Tensor, organ_boxes: torch.Tensor, side: int) -> torch.Tensor:
    """Average `(batch, side * side, channels)` over each cell, by the area that they share."""
    cells = cell_boxes(organ_boxes.float()) * side
    starts = torch.arange(side, dtype=cells.dtype, device=cells.device)
    ends = torch.minimum(cells[..., 2:, None], starts + 1)
    overlap = (ends - torch.maximum(cells[..., :2, None], starts)).clamp(min=0)
    shares = overlap / overlap.sum(dim=-1, keepdim=True).clamp(min=1e-6)
    weights = (shares[:, :, 1, :, None] * shares[:, :, 0, None, :]).flatten(2)
    return weights.to(patches.dtype) @ patches
