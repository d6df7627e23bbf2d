"""What every model here shares: strict loading, and the real-or-fake loss."""

from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn
from transformers import PreTrainedModel

from .configuration_fpdf import CLASSES, CheckpointError

NO_LABEL = -100
_SELF_MADE_DISCOUNT = 2.5


class FpdfPreTrainedModel(PreTrainedModel):
    main_input_name = "pixel_values"

    def _init_weights(self, module: nn.Module) -> None:
        """Keep each layer's own initialisation, and any weights that a backbone came with."""

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """Load as usual, but refuse a checkpoint that would leave any weight untrained."""
        wants_info = kwargs.pop("output_loading_info", False)
        kwargs |= {"ignore_mismatched_sizes": True}  # They are named below, with the other faults.
        try:
            model, info = super().from_pretrained(*args, output_loading_info=True, **kwargs)
        except SafetensorError as error:
            raise CheckpointError(f"The checkpoint's weights file is damaged: {error}") from error
        faults = [*info["missing_keys"], *info["unexpected_keys"], *info["mismatched_keys"]]
        faults += [name for name, weight in model.state_dict().items() if _is_broken(weight)]
        if faults:
            raise CheckpointError(
                f"The checkpoint is damaged or belongs to another model: {len(faults)} weights "
                f"are missing or do not fit, such as {faults[0]}."
            )
        return (model, info) if wants_info else model


def _is_broken(weight: torch.Tensor) -> bool:
    return not weight.is_meta and not weight.sum(dtype=torch.float32).isfinite()


def real_or_fake(kind_logits: torch.Tensor) -> torch.Tensor:
    """Merge logits over `real` and the kinds of fake into logits over `real` and `fake`."""
    fake = kind_logits[..., 1:].logsumexp(dim=-1, keepdim=True)
    return torch.cat([kind_logits[..., :1], fake], dim=-1)


def as_in_training(kind_logits: torch.Tensor) -> torch.Tensor:
    """Raise the self-made classes for the loss, so that the model learns to lower them.

    They are subtle and far commoner in training than in life, and would cause false alarms.
    """
    raised = [_SELF_MADE_DISCOUNT * name.startswith("self_made") for name in CLASSES]
    return kind_logits + kind_logits.new_tensor(raised)


def focal_loss(logits: torch.Tensor, labels: torch.Tensor, gamma: float = 0.0) -> torch.Tensor:
    """Mean focal loss over the labels other than `NO_LABEL`; cross-entropy at `gamma` 0."""
    losses = nn.functional.cross_entropy(
        logits.flatten(0, -2).float(), labels.flatten().long(), reduction="none"
    )
    if gamma:
        losses = losses * (1 - torch.exp(-losses)).clamp(min=1e-6) ** gamma
    return losses.sum() / (labels != NO_LABEL).sum().clamp(min=1)
