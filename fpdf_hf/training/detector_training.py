"""Train the YOLOv8 part detector with ultralytics' trainer."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm.auto import tqdm
from ultralytics.engine.trainer import BaseTrainer
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.nn.tasks import DetectionModel, load_checkpoint
from ultralytics.utils import RANK
from ultralytics.utils.loss import v8DetectionLoss

from ..models.configuration_fpdf import PartDetectorConfig
from ..models.geometry import PART_KINDS
from ..models.modeling_part_detector import PartDetector
from .detector_data import SIDE, DetectorPictures


class KnownKindsLoss(v8DetectionLoss):
    """Teaches nothing about a kind of part in a picture that has no labels for it."""

    def loss(self, preds: dict[str, torch.Tensor], batch: dict[str, Any]) -> Any:
        self.class_weights = torch.tensor(batch["known_kinds"], device=self.device)[:, None]
        # Boxes a few pixels high need more precision than bfloat16 has.
        with torch.autocast(self.device.type, enabled=False):
            exact = {name: preds[name].float() for name in ("boxes", "scores")}
            return super().loss(preds | exact, batch)


class PartYolo(DetectionModel):
    bfloat16 = False

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        # ultralytics offers mixed precision on CUDA alone; it also doubles a recent CPU's speed.
        mixed = self.bfloat16 and self.training
        with torch.autocast(batch["img"].device.type, torch.bfloat16, enabled=mixed):
            return super().loss(batch, preds)

    def init_criterion(self) -> KnownKindsLoss:
        return KnownKindsLoss(self)


class PartTrainer(DetectionTrainer):
    """Feeds composed pictures in place of a folder of label files."""

    def __init__(
        self, datasets: dict[str, DetectorPictures], overrides: dict[str, Any], bfloat16: bool
    ) -> None:
        self.datasets, self.bfloat16 = datasets, bfloat16
        threads = torch.get_num_threads()
        super().__init__(overrides=overrides)
        torch.set_num_threads(threads)  # ultralytics would leave a core idle.
        if RANK >= 0:
            self.world_size = int(os.environ["WORLD_SIZE"])  # It counts one machine's GPUs.

    def run_callbacks(self, event: str) -> None:
        """Ours alone: the stock ones report to whichever experiment trackers are installed."""
        if event == "on_train_start":
            self._start_progress()
        elif event == "on_train_epoch_start":
            self._compose_new_pictures()
        elif event == "on_train_batch_end":
            self._show_progress()

    def get_dataset(self) -> dict[str, Any]:
        names = dict(enumerate(PART_KINDS))
        return {"train": "train", "val": "val", "nc": len(names), "names": names, "channels": 3}

    def build_dataset(self, img_path: str, mode: str = "train", batch: int | None = None) -> Any:
        return self.datasets[mode]

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> PartYolo:
        model = PartYolo(cfg, nc=len(PART_KINDS), verbose=False)
        model.bfloat16 = self.bfloat16
        if weights:
            model.load(weights)
        return model.to(memory_format=torch.channels_last)

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch["img"] = batch["img"].contiguous(memory_format=torch.channels_last)
        return super().preprocess_batch(batch)

    def final_eval(self) -> None:
        """Skip the closing pass: it needs label files, and strips what resuming needs."""

    def _build_train_pipeline(self) -> None:
        BaseTrainer._build_train_pipeline(self)  # The subclass's version reads label files.

    def _start_progress(self) -> None:
        steps = len(self.train_loader)
        self.progress = tqdm(
            desc="Part detector",
            total=self.epochs * steps,
            initial=self.start_epoch * steps,
            disable=RANK > 0,
        )

    def _show_progress(self) -> None:
        score = (self.metrics or {}).get("metrics/mAP50(B)", 0)
        self.progress.set_postfix(val_mAP50=score, refresh=False)
        self.progress.update()

    def _compose_new_pictures(self) -> None:
        self.datasets["train"].epoch = self.epoch
        self.train_loader.reset()


def train_yolo(
    rows: pd.DataFrame,
    data_dir: Path,
    run_dir: Path,
    *,
    epochs: int,
    epoch_pictures: int,
    seed: int,
    device: str,
    bfloat16: bool,
) -> PartDetector:
    """Train from scratch, or go on from the last epoch in `run_dir`; return the averaged model."""
    last = run_dir / "weights" / "last.pt"
    if not last.exists() or load_checkpoint(last)[1]["epoch"] + 1 < epochs:
        # The corpus has no `val` pictures without people, so both sets draw on the same ones.
        scenery = rows[(rows.kind == "no-face") & (rows.split == "train")]
        datasets = {
            split: DetectorPictures(rows[rows.split == split], scenery, data_dir, length, seed)
            for split, length in (("train", epoch_pictures), ("val", epoch_pictures // 64 + 8))
        }
        settings = {
            "model": "yolov8n.yaml",
            "data": "corpus",
            "save_dir": str(run_dir),
            "resume": str(last) if last.exists() else False,
            "device": device,
            "seed": seed,
            "deterministic": False,
            "amp": False,
            "imgsz": SIDE,
            "epochs": epochs,
            "batch": 32,
            "nbs": 32,
            "optimizer": "AdamW",
            "lr0": 0.0025,
            "lrf": 0.01,
            "momentum": 0.9,
            "weight_decay": 0.03,
            "warmup_epochs": 0.5,
            "warmup_bias_lr": 0.0,
            "cls": 1.0,
            "close_mosaic": 0,
            "pretrained": False,
            "plots": False,
        }
        PartTrainer(datasets, settings, bfloat16).train()
    detector = PartDetector(PartDetectorConfig(image_size=SIDE))
    detector.yolo.load_state_dict(load_checkpoint(last)[0].state_dict())
    return detector.eval()
