"""`fpdf-hf evaluate`: run the detector from files, and write the results that docs quote."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from ..models.analysis import Analyzer
from ..results import render
from ..training.conditions import PAPER_CONDITIONS, examine_rows
from ..training.corpus import load_corpus
from ..training.folders import load_folder, with_boxes
from . import protocols
from .detection import box_accuracy, finding_rates
from .metrics import calibration_error, rate
from .plots import plot
from .replica import compare, train_replica
from .targets import targets

_OCCLUDED_PICTURES = 600


def evaluate(
    detector: Analyzer,
    out: Path,
    data_dir: Path,
    folder: Path | None,
    limit: int | None,
    replica: bool = False,
) -> dict[str, Any]:
    """Measure on the corpus's held-out splits, or on `folder`.

    With `replica`, the ensemble paper's classifiers are trained in `out` and measured too.
    """
    if replica and folder:
        raise ValueError("The paper's setting needs the corpus; leave out --folder.")
    calibration = detector.model.calibration

    def judged(rows: pd.DataFrame, condition: str = "clean") -> pd.DataFrame:
        return protocols.judge(rows, examine_rows(detector, rows, condition), calibration)

    corpus = _own_rows(detector, folder, data_dir) if folder else load_corpus(data_dir)
    rows = corpus[corpus.split.isin(("test", "unseen", "fairness"))]
    if limit:
        rows = rows.sample(frac=1, random_state=0).groupby(["split", "source"]).head(limit)
    faces = rows[rows.kind.isin(("real", *protocols.FAKE_KINDS)) & (rows.split != "fairness")]
    boxed = with_boxes(faces, detector.locator) if folder else faces
    clean, web = judged(faces), judged(boxed, "web")
    test = clean[clean.split == "test"]
    answered = test[[report.fake_probability is not None for report in test.report]]
    results: dict[str, Any] = {
        "data": "folder" if folder else "corpus",
        "limit": limit,
        "device": detector.model.device.type,
        "thresholds": calibration.thresholds["fused"],
        "auc": {"clean": protocols.by_kind(clean), "web": protocols.by_kind(web)},
        "verdicts": _verdicts(clean, web),
        "methods": protocols.methods(clean, calibration),
        "sources": protocols.by_source(clean, web),
        "combinations": protocols.part_combinations(test, calibration),
        "organ_groups": protocols.organ_groups(test, calibration),
        "calibration_error": calibration_error(answered.kind != "real", answered.score),
    }
    if not folder:
        generated = test[test.kind.isin(protocols.GENERATED)]
        bare = test[(test.kind == "real") & (test.occlusion == "")]
        halves = [
            half.sample(frac=1, random_state=0)[: _OCCLUDED_PICTURES // 2]
            for half in (bare, generated)
        ]
        versions = {"clean": pd.concat(halves)}
        versions |= {name: judged(versions["clean"], name) for name in PAPER_CONDITIONS}
        results |= {
            "boxes": box_accuracy(detector.locator, faces),
            "finding": finding_rates(clean, judged(rows[rows.kind == "no-face"])),
            "occlusions": protocols.occlusions(versions),
            "fairness": protocols.fairness(judged(rows[rows.split == "fairness"])),
            "suspected_kinds": protocols.suspected_kinds(test),
            "paper_setting": protocols.paper_setting(test),
            "uncertain_unseen": rate(
                clean[(clean.split == "unseen") & ~clean.dfdc].verdict == "uncertain"
            ),
        }
        results["verdicts"]["unseen groups of real people"] = protocols.verdict_rates(
            judged(rows[rows.kind == "group"])
        )
        if replica:
            training = protocols.paper_sources(corpus[corpus.split == "train"])
            versions |= {"clean": test, "web": web[web.split == "test"]}
            results["replica"] = compare(
                train_replica(detector, training, out / "replica"), versions, calibration
            )
        results["targets"] = targets(results)
    out.mkdir(parents=True, exist_ok=True)
    (out / "results.json").write_text(json.dumps(results, separators=(",", ":")) + "\n")
    (out / "results.md").write_text(render("results.md", results=results), encoding="utf-8")
    plot(clean, answered, out / "results.svg")
    return results


def _own_rows(detector: Analyzer, folder: Path, data_dir: Path) -> pd.DataFrame:
    rows = load_folder(folder, data_dir)
    # A model trained on a folder may have seen this one's `train` and `val` pictures.
    return rows if detector.model.config.training_data == "folder" else rows.assign(split="test")


def _verdicts(clean: pd.DataFrame, web: pd.DataFrame) -> protocols.Table:
    table = {}
    for suffix, rows in (("", clean), (", web", web)):
        kinds = rows.kind.replace(dict.fromkeys(protocols.GENERATED, "generated"))
        for (split, kind), group in rows.groupby([rows.split, kinds]):
            table[f"{split} {kind}{suffix}"] = protocols.verdict_rates(group)
    for cover in ("mask", "sunglasses"):
        if len(covered := clean[clean.occlusion == cover]):
            table[f"real, with {cover}"] = protocols.verdict_rates(covered)
    return table
