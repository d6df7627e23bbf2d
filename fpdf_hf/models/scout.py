"""A very small network that says where a large picture is worth the part detector's time."""

import cv2
import numpy as np
import torch
from torch import nn

from .geometry import Box, centre

SCOUT_STRIDE = 8
# Windows are made of blocks of the part detector's largest stride.
_BLOCK = 32
# Low, since a false alarm costs a millisecond and a miss costs a face.
_LEAST_ODDS = -1.0


class Scout(nn.Module):
    """Gives the log odds that each 8 px cell lies in a face of 12 to 96 px."""

    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 2 * width
        convolutions = [
            nn.Conv2d(3, width, 4, stride=4, bias=False),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.Conv2d(width, wide, 4, stride=2, padding=1, bias=False),
            *(nn.Conv2d(wide, wide, 3, padding=d, dilation=d, bias=False) for d in (1, 2, 3)),
        ]
        self.layers = nn.ModuleList(
            nn.Sequential(one, nn.BatchNorm2d(one.out_channels), nn.ReLU()) for one in convolutions
        )
        self.head = nn.Conv2d(wide, 1, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """Map `(batch, height, width, 3)` uint8 RGB to `(batch, height / 8, width / 8)`."""
        hidden = pixels.permute(0, 3, 1, 2).to(self.head.weight.dtype)
        for index, layer in enumerate(self.layers):
            hidden = hidden + layer(hidden) if index > 2 else layer(hidden)
        return self.head(hidden)[:, 0]


def windows(log_odds: np.ndarray) -> list[list[int]]:
    """The `x, y, width, height` in pixels of the rectangles that hold all likely cells."""
    cells = _BLOCK // SCOUT_STRIDE
    rows, columns = (extent // cells for extent in log_odds.shape)
    likely = (log_odds > _LEAST_ODDS).reshape(rows, cells, columns, cells).any(axis=(1, 3))
    with_margin = cv2.dilate(np.asarray(likely, np.uint8), np.ones((3, 3), np.uint8))
    rectangles = cv2.connectedComponentsWithStats(with_margin, connectivity=4)[2][1:, :4]
    if rectangles[:, 2:].prod(axis=1).sum() > 0.7 * likely.size:
        rectangles = np.array([[0, 0, columns, rows]])
    return (rectangles * _BLOCK).tolist()


def is_marked(log_odds: np.ndarray, box: Box) -> bool:
    """Whether a likely cell lies at the middle of `box`, or beside it."""
    column, row = (centre(box).clip(min=0) // SCOUT_STRIDE).astype(int)
    near = log_odds[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2]
    return bool((near > _LEAST_ODDS).any())
