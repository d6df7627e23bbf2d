"""The whole training run, step by step. A finished step is kept on disk and not repeated."""

import copy
import itertools
import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from accelerate import PartialState
from safetensors.torch import load_file, save_file

from ..acceleration import traced_locator
from ..detector import SHIPPED_WEIGHTS, DeepfakeDetector
from ..models.configuration_fpdf import (
    CLASSIFIED_KINDS,
    FaceForensicsConfig,
    OrganTransformerConfig,
    PartClassifierConfig,
    TrunkConfig,
)
from ..models.files import atomic_path
from ..models.locating import Locator
from ..models.modeling_face_forensics import FaceForensicsModel
from ..models.modeling_organ_transformer import OrganTransformer
from ..models.modeling_part_classifier import PartClassifier
from ..models.modeling_part_detector import PartDetector
from ..models.scout import Scout
from ..models.trunk import Trunk
from ..saving import save_half
from . import heads
from .calibration import calibrate
from .conditions import examine_rows
from .corpus import load_corpus
from .detector_training import train_yolo
from .features import ViewCutter, plan_views, standardise, write_shards
from .folders import load_folder, with_boxes
from .forgeries import render_regions
from .pretrained import dinov2_trunk
from .scout_training import SCOUT_WIDTH, ScoutPictures, train_scout
from .shards import StoredViews
from .tuning import Judges, tune
from .views import ViewMaker, forgeable

_EPOCH_PICTURES = 12_800
# The ensemble paper's focusing parameters.
_FOCAL_GAMMAS = {"eye": 0.5, "cornea": 0.0, "nose": 0.5, "mouth": 1.0, "face": 2.0}


@dataclass(frozen=True)
class Settings:
    """What decides a run's result; the options of `fpdf-hf train` describe each."""

    folder: str | None
    detector_epochs: int
    views: int
    tuning_views: int
    renders: int
    backbone: str
    loss: str
    seed: int


class Run:
    def __init__(self, settings: Settings, run_dir: Path, data_dir: Path, cpu: bool) -> None:
        self.settings, self.run_dir, self.data_dir = settings, run_dir, data_dir
        self.processes = PartialState(cpu=cpu or not torch.cuda.is_available())
        self.device = self.processes.device
        self.bfloat16 = heads.has_bfloat16(self.device)
        self.dtype = torch.bfloat16 if self.bfloat16 else torch.float32
        self._remember_settings()

    def train(self) -> Path:
        """Build every model, and return the folder that `from_pretrained` loads."""
        stages: dict[str, Any] = {"part_detector": self.part_detector}
        for kind in CLASSIFIED_KINDS:
            stages[f"{kind}_classifier"] = self.part_classifier(kind)
        stages["organ_transformer"] = self.organ_transformer()
        trunk = self.trunk
        if self.settings.tuning_views:
            sharing = {name: stage for name, stage in stages.items() if _shares_trunk(stage)}
            trunk = self.tuned_trunk(sharing)
            self.refit([one for one in sharing.values() if isinstance(one, PartClassifier)], trunk)
        model, target = self.assemble(stages, trunk), self.run_dir / "model"
        if self.processes.is_main_process:
            rows = self.rows[(self.rows.split == "val") & (self.rows["head"] != "")]
            detector = DeepfakeDetector(model.to(self.device))
            evidence = examine_rows(detector, rows, "clean") + examine_rows(detector, rows, "web")
            model.calibration = calibrate(evidence, 2 * list(rows.kind))
            save_half(model, target)
        return target

    def assemble(self, stages: dict[str, Any], trunk: Trunk) -> FaceForensicsModel:
        data = "folder" if self.settings.folder else "corpus"
        model = FaceForensicsModel(FaceForensicsConfig(training_data=data))
        model.trunk = trunk
        for name, stage in stages.items():
            model.replace_stage(name, stage)
        # Rounded as it will be stored, so that the calibration is the stored model's.
        return model.half().float().eval()

    @cached_property
    def rows(self) -> pd.DataFrame:
        if self.settings.folder:
            rows = with_boxes(load_folder(Path(self.settings.folder), self.data_dir), self.locator)
        else:
            rows = load_corpus(self.data_dir)
        for split, label in itertools.product(("train", "val"), ("real", "fake")):
            if not ((rows.split == split) & (rows.label == label)).any():
                raise ValueError(f"No {label} face falls into `{split}`. Add more pictures.")
        return rows

    @cached_property
    def part_detector(self) -> PartDetector:
        # Folders of real and fake pictures have no boxes to learn from.
        if self.settings.folder or not self.settings.detector_epochs:
            return FaceForensicsModel.from_pretrained(SHIPPED_WEIGHTS).standalone("part_detector")
        if self.processes.num_processes > 1 and self.device.type == "cpu":
            raise ValueError("ultralytics spreads over GPUs only. Add `--detector-epochs 0`.")
        gpus = ",".join(map(str, range(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))))
        detector = train_yolo(
            self.rows,
            self.data_dir,
            self.run_dir / "detector",
            epochs=self.settings.detector_epochs,
            epoch_pictures=_EPOCH_PICTURES,
            seed=self.settings.seed,
            device="cpu" if self.device.type == "cpu" else gpus,
            bfloat16=self.bfloat16,
        )
        detector.scout, detector.config.scout_width = self.scout(), SCOUT_WIDTH
        return detector

    def scout(self) -> Scout:
        def train() -> Scout:
            rows = self.rows[self.rows.split == "train"]
            count = self.settings.detector_epochs * _EPOCH_PICTURES // 3
            pictures = ScoutPictures(
                rows, rows[rows.kind == "no-face"], self.data_dir, count, self.settings.seed
            )
            return train_scout(pictures, self.run_dir / "scout", **self._fitting)

        scout = Scout(SCOUT_WIDTH).eval()
        scout.load_state_dict(self._stored_weights("scout", train))
        return scout

    @cached_property
    def locator(self) -> Locator:
        detector = self.part_detector.to(self.device)
        if self.device.type == "cpu":
            return traced_locator(detector)
        return Locator(detector, detector.config, self.device, detector.scout)

    @cached_property
    def training_rows(self) -> pd.DataFrame:
        return self.rows[(self.rows.split == "train") & (self.rows["head"] != "")]

    def cutter(self, seed: int) -> ViewCutter:
        return ViewCutter(self.locator, ViewMaker(self.data_dir, self.training_rows).views, seed)

    @cached_property
    def renders(self) -> Path:
        """The folder of re-rendered regions, once it has them all."""
        folder = self.data_dir / "renders"
        ours = forgeable(self.training_rows)[: self.settings.renders][self._my_share]
        render_regions(ours, folder, str(self.device), self.dtype)
        self.processes.wait_for_everyone()
        return folder

    @cached_property
    def trunk(self) -> Trunk:
        file = self.run_dir / "trunk.safetensors"
        plan = self._plan(self.settings.views, self.settings.seed)
        if self.processes.is_main_process and not file.exists():
            trunk = dinov2_trunk()
            faces, _ = self.cutter(self.settings.seed).cut(plan[:96])
            standardise(trunk, np.stack([face.face_crop for face in faces]))
            with atomic_path(file) as path:
                save_file(trunk.state_dict(), path)
        self.processes.wait_for_everyone()
        trunk = Trunk(TrunkConfig())
        trunk.load_state_dict(load_file(file))
        return trunk.eval()

    @cached_property
    def trunk_views(self) -> StoredViews:
        return self._stored_views("dinov2", self.trunk, self.settings.seed)

    @cached_property
    def resnet_views(self) -> StoredViews:
        return self._stored_views("resnet18", None, self.settings.seed)

    def part_classifier(self, kind: str) -> PartClassifier:
        folder = self.run_dir / f"{kind}_classifier"
        if not (folder / "model").exists():
            resnet = self.settings.backbone == "resnet18"
            config = PartClassifierConfig(
                part=kind,
                backbone="resnet18" if resnet else "shared",
                focal_gamma=_FOCAL_GAMMAS[kind] if self.settings.loss == "focal" else 0.0,
            )
            views = self.resnet_views if resnet else self.trunk_views
            schedule = heads.RESNET if resnet else heads.PART_HEAD
            model = heads.train_part_classifier(views, config, schedule, folder, **self._fitting)
            self._keep(model, folder)
        return PartClassifier.from_pretrained(folder / "model")

    def organ_transformer(self) -> OrganTransformer:
        folder = self.run_dir / "organ_transformer"
        if not (folder / "model").exists():
            config = OrganTransformerConfig(backbone="shared")
            model = heads.train_organ_transformer(
                self.trunk_views, config, heads.ORGANS, folder, **self._fitting
            )
            self._keep(model, folder)
        return OrganTransformer.from_pretrained(folder / "model")

    def tuned_trunk(self, sharing: dict[str, Any]) -> Trunk:
        """Tune a copy of the trunk, and in place the stages that share it."""
        judges = Judges(copy.deepcopy(self.trunk), sharing)

        def train() -> Judges:
            # Another seed, for other views than those that the heads have learned.
            seed = self.settings.seed + 1
            plan = self._plan(self.settings.tuning_views, seed)
            tune(judges, self.cutter(seed), plan, self.run_dir / "tuning", **self._fitting)
            return judges

        judges.load_state_dict(self._stored_weights("tuning", train))
        return judges.trunk

    def refit(self, classifiers: list[PartClassifier], trunk: Trunk) -> None:
        """Train `classifiers` further, in place, on fresh views through the tuned `trunk`."""

        def train(classifier: PartClassifier, name: str) -> PartClassifier:
            views = self._stored_views("tuned", trunk, self.settings.seed + 2, with_cells=False)
            folder = self.run_dir / name
            return heads.fit_part_classifier(
                classifier, views, heads.REFIT, folder, **self._fitting
            )

        for classifier in classifiers:
            name = f"refit/{classifier.config.part}"
            classifier.load_state_dict(self._stored_weights(name, partial(train, classifier, name)))

    @property
    def _fitting(self) -> dict[str, Any]:
        return {"seed": self.settings.seed, "device": self.device.type, "bfloat16": self.bfloat16}

    @property
    def _my_share(self) -> slice:
        return slice(self.processes.process_index, None, self.processes.num_processes)

    def _plan(self, count: int, seed: int) -> pd.DataFrame:
        return plan_views(self.training_rows, count, self.renders, seed)

    def _stored_views(
        self, name: str, trunk: Trunk | None, seed: int, with_cells: bool = True
    ) -> StoredViews:
        plan, folder = (
            self._plan(self.settings.views, seed),
            self.run_dir / "views" / name / "train",
        )
        trunk = trunk and copy.deepcopy(trunk).to(self.device, self.dtype)
        files = write_shards(self.cutter(seed), plan, trunk, folder, self._my_share, with_cells)
        self.processes.wait_for_everyone()
        return StoredViews(files)

    def _stored_weights(self, name: str, train: Callable[[], torch.nn.Module]) -> dict[str, Any]:
        if not (file := self.run_dir / name / "weights.safetensors").exists():
            weights = train().state_dict()
            if self.processes.is_main_process:
                with atomic_path(file) as path:
                    save_file(weights, path)
            self.processes.wait_for_everyone()
        return load_file(file)

    def _keep(self, model: Any, folder: Path) -> None:
        if self.processes.is_main_process:
            with atomic_path(folder / "model") as path:
                model.save_pretrained(path)
        self.processes.wait_for_everyone()

    def _remember_settings(self) -> None:
        file, settings = self.run_dir / "settings.json", asdict(self.settings)
        earlier = json.loads(file.read_text()) if file.exists() else {}
        if changed := ", ".join(f"{k}={v}" for k, v in earlier.items() if settings.get(k) != v):
            raise ValueError(f"{self.run_dir} holds a run with {changed}. Choose another --out.")
        with atomic_path(file) as path:
            path.write_text(json.dumps(settings, indent=2))


def _shares_trunk(stage: Any) -> bool:
    return isinstance(stage.config, TrunkConfig) and stage.config.backbone == "shared"
