"""A classifier for one part of the face, which sees that part's crop alone."""

import math
from dataclasses import dataclass

import timm
import torch
from torch import nn
from transformers.utils import ModelOutput

from .configuration_fpdf import CLASSES, PartClassifierConfig
from .modeling_base import FpdfPreTrainedModel, as_in_training, focal_loss, real_or_fake
from .trunk import Trunk

RESNET = "resnet18.a1_in1k"


@dataclass
class PartClassifierOutput(ModelOutput):
    """`logits` are over real and fake; `kind_logits` over `CLASSES`."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    kind_logits: torch.Tensor | None = None


def pool_tokens(tokens: torch.Tensor) -> torch.Tensor:
    """Sum up a crop's trunk tokens: the class token, their mean, and the mean of the middle."""
    side = math.isqrt(tokens.shape[1] - 1)
    grid = tokens[:, 1:].unflatten(1, (side, side))
    rim = (side + 1) // 4
    middle = grid[:, rim : side - rim, rim : side - rim]
    return torch.cat([tokens[:, 0], grid.mean(dim=(1, 2)), middle.mean(dim=(1, 2))], dim=-1)


class PartClassifier(FpdfPreTrainedModel):
    config_class = PartClassifierConfig
    feature_mean: torch.Tensor
    feature_deviation: torch.Tensor

    def __init__(self, config: PartClassifierConfig) -> None:
        super().__init__(config)
        feature_size = 3 * config.token_size
        self.backbone: nn.Module | None = None
        if config.backbone == "resnet18":
            self.backbone, feature_size = timm.create_model(RESNET, num_classes=0), 512
        elif config.backbone == "dinov2":
            self.backbone = Trunk(config)
        self.register_buffer("feature_mean", torch.zeros(feature_size))
        self.register_buffer("feature_deviation", torch.ones(feature_size))
        self.feature_dropout = nn.Dropout(config.feature_dropout)
        self.dropout = nn.Dropout(config.dropout)
        self.hidden = nn.Linear(feature_size, config.hidden_size)
        # Each kind of fake leaves traces of its own, so each gets its own output.
        self.classifier = nn.Linear(2 * config.hidden_size, len(CLASSES))
        self.post_init()

    def forward_features(self, pixel_values: torch.Tensor) -> torch.Tensor:
        if self.backbone is None:
            raise ValueError("This stage shares a trunk; get it with `model.standalone(name)`.")
        features = self.backbone(pixel_values.to(self.dtype))
        return pool_tokens(features) if isinstance(self.backbone, Trunk) else features

    def forward(
        self,
        pixel_values: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        kind_labels: torch.Tensor | None = None,
        features: torch.Tensor | None = None,
    ) -> PartClassifierOutput:
        """Judge normalised `(batch, 3, side, side)` RGB crops, or their `features`.

        `labels` are 0 for real and 1 for fake; `kind_labels` index `kind_logits`.
        """
        if features is None:
            assert pixel_values is not None, "Pass `pixel_values` or `features`."
            features = self.forward_features(pixel_values)
        standard = (features - self.feature_mean) / self.feature_deviation
        hidden = self.hidden(self.feature_dropout(standard))
        hidden = torch.cat([hidden, nn.functional.gelu(hidden)], dim=-1)
        kind_logits = self.classifier(self.dropout(hidden))
        logits = real_or_fake(kind_logits)
        loss = None
        if kind_labels is not None:
            loss = focal_loss(as_in_training(kind_logits), kind_labels, self.config.focal_gamma)
        elif labels is not None:
            loss = focal_loss(logits, labels, self.config.focal_gamma)
        return PartClassifierOutput(loss=loss, logits=logits, kind_logits=kind_logits)
