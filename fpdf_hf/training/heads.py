"""Training the part classifiers and the organ transformer with `transformers.Trainer`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint

from ..models.configuration_fpdf import OrganTransformerConfig, PartClassifierConfig
from ..models.modeling_organ_transformer import OrganTransformer
from ..models.modeling_part_classifier import PartClassifier
from .pretrained import resnet_weights
from .shards import Draws, StoredViews


@dataclass(frozen=True)
class Schedule:
    passes: float
    batch_size: int
    learning_rate: float
    weight_decay: float


PART_HEAD = Schedule(passes=15, batch_size=256, learning_rate=2e-3, weight_decay=0.5)
REFIT = Schedule(passes=10, batch_size=256, learning_rate=1e-3, weight_decay=0.5)
RESNET = Schedule(passes=3, batch_size=64, learning_rate=2e-3, weight_decay=0.05)
ORGANS = Schedule(passes=10, batch_size=128, learning_rate=2e-3, weight_decay=0.5)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return torch.cpu._is_avx512_bf16_supported()


def train_part_classifier(
    views: StoredViews, config: PartClassifierConfig, schedule: Schedule, folder: Path, **run: Any
) -> PartClassifier:
    set_seed(run["seed"])
    model, examples = PartClassifier(config), views.part_examples(config.part)
    if examples.label.gt(0).nunique() < 2:
        raise ValueError(f"Training needs a clear {config.part} in real and in fake pictures.")
    if model.backbone is None:
        features = views.part_batch(examples[:: len(examples) // 4000 + 1])["features"]
        model.feature_mean.copy_(features.mean(dim=0))
        model.feature_deviation.copy_(features.std(dim=0).clamp(min=1e-2))
    else:
        model.backbone.load_state_dict(resnet_weights())
        model.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return fit_part_classifier(model, views, schedule, folder, **run)


def fit_part_classifier(
    model: PartClassifier, views: StoredViews, schedule: Schedule, folder: Path, **run: Any
) -> PartClassifier:
    draws = Draws(views.part_examples(model.config.part), views.part_batch, schedule.passes)
    fit(model, draws, draws.collate, schedule, folder, **run)
    return model.eval()


def train_organ_transformer(
    views: StoredViews, config: OrganTransformerConfig, schedule: Schedule, folder: Path, **run: Any
) -> OrganTransformer:
    set_seed(run["seed"])
    model, examples = OrganTransformer(config), views.table.assign(view=views.table.index)
    dtype = torch.bfloat16 if run["bfloat16"] else torch.float32
    make_batch = partial(views.organ_batch, dtype=dtype)
    draws = Draws(examples, make_batch, schedule.passes)
    fit(model, draws, draws.collate, schedule, folder, **run)
    return model.eval()


def fit(
    model: torch.nn.Module,
    examples: Any,
    collate: Callable[[list[Any]], Any],
    schedule: Schedule,
    folder: Path,
    *,
    seed: int,
    device: str,
    bfloat16: bool,
    optimizer: torch.optim.Optimizer | None = None,
    shuffle: bool = True,
) -> None:
    """Train `model` in place, going on from the last checkpoint in `folder`."""
    arguments = TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=1,
        per_device_train_batch_size=schedule.batch_size,
        learning_rate=schedule.learning_rate,
        weight_decay=schedule.weight_decay,
        lr_scheduler_type="cosine",
        warmup_steps=0.05,
        seed=seed,
        train_sampling_strategy="random" if shuffle else "sequential",
        use_cpu=device == "cpu",
        bf16=bfloat16,
        save_steps=0.1,
        save_total_limit=1,
        logging_steps=0.05,
        remove_unused_columns=False,
        dataloader_pin_memory=device != "cpu",
        report_to="none",
    )
    trainer = Trainer(model, arguments, collate, examples, optimizers=(optimizer, None))
    trainer.train(resume_from_checkpoint=get_last_checkpoint(folder) if folder.is_dir() else None)
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).to("cpu")
