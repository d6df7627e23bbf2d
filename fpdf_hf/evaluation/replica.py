"""The ensemble paper's own setting: ResNet-18s that see only FFHQ and StyleGAN2, undegraded."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..detector import DeepfakeDetector
from ..models.analysis import Analyzer
from ..models.configuration_fpdf import CLASSIFIED_KINDS, PartClassifierConfig
from ..models.fusion import Calibration
from ..training import heads
from ..training.conditions import examine_rows
from ..training.corpus import row_boxes
from ..training.features import ViewCutter, write_shards
from ..training.shards import StoredViews
from ..training.views import View
from . import protocols

_SCHEDULE = heads.Schedule(passes=5, batch_size=32, learning_rate=1e-3, weight_decay=0.0)
_PICTURES_A_LABEL = 2000


def train_replica(detector: Analyzer, rows: pd.DataFrame, folder: Path) -> Analyzer:
    """`detector` with part classifiers trained on `rows` as the paper's are; it resumes."""
    rows = rows[rows["head"] != ""].sample(frac=1, random_state=0)
    plan = rows.groupby("label").head(_PICTURES_A_LABEL).assign(turn=0, forge=False)
    cutter = ViewCutter(detector.locator, _as_it_is, seed=0)
    views = StoredViews(write_shards(cutter, plan, None, folder / "views"))
    model = copy.deepcopy(detector.model)
    run = {"seed": 0, "device": model.device.type, "bfloat16": heads.has_bfloat16(model.device)}
    for kind in CLASSIFIED_KINDS:
        config = PartClassifierConfig(part=kind, backbone="resnet18")
        classifier = heads.train_part_classifier(views, config, _SCHEDULE, folder / kind, **run)
        model.replace_stage(f"{kind}_classifier", classifier)
    return DeepfakeDetector(model)


def compare(
    replica: Analyzer, versions: dict[str, pd.DataFrame], our_calibration: Calibration
) -> protocols.Table:
    """F1 of `replica` and of our detector, which has judged each condition's rows in `versions`."""
    table = {}
    for condition, judged in versions.items():
        ours = protocols.paper_sources(judged)
        evidence = examine_rows(replica, ours, condition)
        choices: dict[str, tuple[str, ...]] = {condition: CLASSIFIED_KINDS}
        if condition == "clean":
            choices |= {f"{kind} alone": (kind,) for kind in CLASSIFIED_KINDS}
        for name, kinds in choices.items():
            columns = {
                # The paper averages probabilities, and fits nothing on top.
                "ResNet-18s": protocols.judge(ours, evidence, Calibration(), "parts", kinds),
                "ours, `parts`": protocols.judge(
                    ours, list(ours.evidence), our_calibration, "parts", kinds
                ),
            } | ({"ours, `fused`": ours} if name == condition else {})
            table[name] = {column: protocols.paper_setting(one) for column, one in columns.items()}
    return table


def _as_it_is(row: Any, pixels: np.ndarray, seed: list[int], forge: bool) -> list[View]:
    forged = np.full((1, 1), 255 * (row.kind != "real"), np.uint8)
    # One size for all, so that nothing is balanced but the label.
    return [View(pixels, row_boxes(row)["face"], forged, row.kind, "", 0, False, False)]
