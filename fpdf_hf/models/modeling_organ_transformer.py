"""One transformer per organ and one for the whole face, joined by a weighted classifier."""

from dataclasses import dataclass

import torch
from torch import nn
from transformers.utils import ModelOutput

from .configuration_fpdf import CLASSES, OrganTransformerConfig
from .geometry import kind_of
from .modeling_base import NO_LABEL, FpdfPreTrainedModel, as_in_training, focal_loss, real_or_fake
from .organs import CELL_COUNTS, GRIDS, ORGAN_NAMES, USUAL_BOXES, pool_cells
from .trunk import FACE_GRID, Trunk


@dataclass
class OrganTransformerOutput(ModelOutput):
    """Organs run in the order of `ORGAN_NAMES`, and kinds in that of `CLASSES`.

    Attributes:
        logits: `(batch, 2)`, real and fake.
        kind_logits: `(batch, kinds)`, the sum of `organ_votes` times the organ weights.
        organ_votes: `(batch, organs, kinds)`, each organ's term of the group classifier.
        organ_logits: `(batch, organs, 2)`, each organ's own head.
        cell_logits: `(batch, cells, 2)`, that head on each cell, for heat maps.
    """

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    kind_logits: torch.Tensor | None = None
    organ_votes: torch.Tensor | None = None
    organ_logits: torch.Tensor | None = None
    cell_logits: torch.Tensor | None = None


class MultiScaleAttention(nn.Module):
    """Each head cuts the map into squares of its own side, and attends between the squares."""

    def __init__(self, width: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        self.square_sides = [side for side in (1, 2, 3) if not any(n % side for n in grid)]
        self.query_key_value = nn.Linear(width, 3 * width)

    def forward(self, cells: torch.Tensor) -> torch.Tensor:
        rows, columns = self.grid
        heads = self.query_key_value(cells).chunk(len(self.square_sides), dim=-1)
        attended = []
        for side, head in zip(self.square_sides, heads, strict=True):
            down, across, channels = rows // side, columns // side, head.shape[-1] // 3
            squares = head.reshape(-1, down, side, across, side, 3, channels)
            squares = squares.permute(5, 0, 1, 3, 2, 4, 6)
            query, key, value = squares.reshape(3, -1, down * across, side * side * channels)
            scores = query @ key.transpose(1, 2) * (side * side * channels) ** -0.5
            mixed = (scores.softmax(dim=-1) @ value).reshape(-1, down, across, side, side, channels)
            attended.append(mixed.transpose(2, 3).reshape(-1, rows, columns, channels))
        return torch.cat(attended, dim=-1)


class OrganBranch(nn.Module):
    """The transformer of one kind of organ, on maps of shape `(batch, rows, columns, width)`."""

    def __init__(self, config: OrganTransformerConfig, grid: tuple[int, int]) -> None:
        super().__init__()
        width, self.grid = config.hidden_size, grid
        self.projection = nn.Linear(config.token_size, width)
        self.positions = nn.Parameter(torch.zeros(*grid, width))
        self.attention_norm = nn.LayerNorm(width)
        self.attention = MultiScaleAttention(width, grid)
        self.convolution = nn.Conv2d(width, width, 3, padding=1, groups=4)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Dropout(config.dropout),
            nn.Linear(2 * width, width),
        )
        self.head = nn.Linear(width, len(CLASSES))
        self.vote = nn.Linear(grid[0] * grid[1] * width, len(CLASSES))

    def forward(self, cells: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.projection(cells).reshape(-1, *self.positions.shape) + self.positions
        attended = self.attention(self.attention_norm(hidden))
        hidden = hidden + self.convolution(attended.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        hidden = (hidden + self.feed_forward(hidden)).flatten(1, 2)
        return self.vote(hidden.flatten(1)) / hidden.shape[1], self.head(hidden)


class OrganTransformer(FpdfPreTrainedModel):
    config_class = OrganTransformerConfig

    def __init__(self, config: OrganTransformerConfig) -> None:
        super().__init__(config)
        self.backbone = None if config.backbone == "shared" else Trunk(config)
        self.channel_dropout = nn.Dropout1d(config.feature_dropout)
        self.branches = nn.ModuleDict({kind: OrganBranch(config, g) for kind, g in GRIDS.items()})
        self.post_init()

    def forward_features(self, pixel_values: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
        if self.backbone is None:
            raise ValueError("This stage shares a trunk; get it with `model.standalone(name)`.")
        return pool_cells(self.backbone(pixel_values)[:, 1:], boxes, FACE_GRID)

    def forward(
        self,
        pixel_values: torch.Tensor | None = None,
        organ_boxes: torch.Tensor | None = None,
        organ_weights: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        kind_labels: torch.Tensor | None = None,
        organ_labels: torch.Tensor | None = None,
        cell_labels: torch.Tensor | None = None,
        features: torch.Tensor | None = None,
    ) -> OrganTransformerOutput:
        """Judge normalised `(batch, 3, 224, 224)` face crops, or their pooled cell `features`.

        `organ_boxes` are `(batch, organs, 4)` shares of the crop, by default those of a frontal
        face. `organ_weights` are `(batch, organs)` from 0, hidden, to 1; by default all but the
        ears count. `labels` are 0 for real and 1 for fake; the other labels index the kinds.
        """
        if features is None:
            assert pixel_values is not None, "Pass `pixel_values` or `features`."
            if organ_boxes is None:
                usual = torch.tensor(list(USUAL_BOXES.values()), device=self.device)
                organ_boxes = usual.expand(len(pixel_values), -1, -1)
            features = self.forward_features(pixel_values, organ_boxes)
        if organ_weights is None:
            counted = [float(kind_of(name) != "ear") for name in ORGAN_NAMES]
            organ_weights = features.new_tensor(counted).expand(features.shape[0], -1)
        if self.training:
            features = features * self.channel_dropout(torch.ones_like(features[:, :1]).mT).mT
        readings = [
            self.branches[kind_of(name)](cells)
            for name, cells in zip(ORGAN_NAMES, features.split(CELL_COUNTS, dim=1), strict=True)
        ]
        votes = torch.stack([vote for vote, _ in readings], dim=1)
        organ_logits = torch.stack([cells.mean(dim=1) for _, cells in readings], dim=1)
        cell_logits = torch.cat([cells for _, cells in readings], dim=1)
        weights = organ_weights[..., None].to(votes.dtype)
        # A product alone would let a hidden organ's infinite features through as NaN.
        kind_logits = torch.where(weights > 0, weights * votes, 0).sum(dim=1)
        logits = real_or_fake(kind_logits)

        losses = [
            focal_loss(predicted, wanted)
            for predicted, wanted in (
                (as_in_training(kind_logits), kind_labels),
                (organ_logits, organ_labels),
                (cell_logits, cell_labels),
            )
            if wanted is not None
        ]
        if labels is not None and kind_labels is None:
            of_organs = torch.where(organ_weights > 0, labels[:, None], NO_LABEL)
            losses += [
                focal_loss(logits, labels),
                focal_loss(real_or_fake(organ_logits), of_organs),
            ]
        return OrganTransformerOutput(
            loss=torch.stack(losses).sum() if losses else None,
            logits=logits,
            kind_logits=kind_logits,
            organ_votes=votes,
            organ_logits=real_or_fake(organ_logits),
            cell_logits=real_or_fake(cell_logits),
        )
