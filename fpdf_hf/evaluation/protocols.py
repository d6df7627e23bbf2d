"""The measurements of verdicts. Each takes judged rows and gives a table of figures."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..models.configuration_fpdf import CLASSIFIED_KINDS, FAKE_KINDS
from ..models.evidence import Evidence
from ..models.fusion import Calibration
from ..models.geometry import PART_KINDS, PART_NAMES, kind_of
from ..models.report import METHODS, Method
from ..models.verdicts import decide
from ..output import leading_face
from .metrics import Figure, auc, f1, figure, rate

Table = dict[str, dict[str, Figure]]

GENERATED = ("gan", "diffusion")
# Swaps and edits are measured against the real pictures that they were made from.
_OWN_REALS = {"ciplab-edits": "ciplab-real", "openforensics-swaps": "openforensics-real",
              "dfdc-swaps": "dfdc-real"}  # fmt: skip
_ORGAN_GROUPS = (
    ("eyebrow", "eye", "nose"),
    ("nose", "mouth", "ear"),
    ("eye", "nose", "mouth"),
    ("eye", "nose", "mouth", "eyebrow", "ear"),
)
_GENDERS = ("men", "women")
_RACES = ("White", "Black", "Asian", "Indian", "other")


def judge(
    rows: pd.DataFrame,
    evidence: Sequence[Evidence],
    calibration: Calibration,
    method: Method = "fused",
    only: Collection[str] = PART_KINDS,
) -> pd.DataFrame:
    """Add each picture's report, verdict and `score`; one without a probability scores 0.5."""
    excluded = frozenset(name for name in PART_NAMES if kind_of(name) not in only)
    reports = [decide(one, calibration, method, excluded) for one in evidence]
    return rows.assign(
        evidence=list(evidence),
        report=reports,
        verdict=[report.verdict for report in reports],
        score=[0.5 if r.fake_probability is None else r.fake_probability for r in reports],
        dfdc=rows.source.str.startswith("dfdc"),
    )


def reals_for(rows: pd.DataFrame, fakes: pd.DataFrame) -> pd.DataFrame:
    own = set(fakes.source.map(_OWN_REALS).dropna())
    comparable = rows.source.isin(own) if own else ~rows.dfdc
    return rows[(rows.kind == "real") & rows.split.isin(set(fakes.split)) & comparable]


def separation(rows: pd.DataFrame, fakes: pd.DataFrame) -> Figure:
    return auc(reals_for(rows, fakes).score, fakes.score)


def by_kind(rows: pd.DataFrame) -> dict[str, Figure]:
    """AUC for each split and kind of fake."""
    return {
        f"{split} {kind}": separation(rows, fakes)
        for split, kind in itertools.product(("test", "unseen"), FAKE_KINDS)
        if len(fakes := rows[(rows.split == split) & (rows.kind == kind)])
    }


def verdict_rates(rows: pd.DataFrame) -> dict[str, Figure]:
    return {name: rate(rows.verdict == name) for name in ("real", "uncertain", "fake", "no_face")}


def by_source(clean: pd.DataFrame, web: pd.DataFrame) -> Table:
    table = {}
    for (split, kind, source), rows in clean.groupby(["split", "kind", "source"]):
        small = web[(web.source == source) & (web.split == split)]
        table[f"{split} {kind}: {source}"] = verdict_rates(rows) | {
            "web: fake": rate(small.verdict == "fake"),
            "AUC": None if kind == "real" else separation(clean, rows),
            "web: AUC": None if kind == "real" else separation(web, small),
        }
    return table


def paper_sources(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.source.str.startswith("ffhq") | rows.generator.str.startswith("stylegan2")]


def paper_setting(rows: pd.DataFrame) -> Figure:
    """F1 for FFHQ against StyleGAN2."""
    chosen = paper_sources(rows)
    return f1(chosen.kind != "real", chosen.score)


def _generated(rows: pd.DataFrame) -> dict[str, Figure]:
    figures = {f"AUC {kind}": separation(rows, rows[rows.kind == kind]) for kind in GENERATED}
    return figures | {"F1, FFHQ against StyleGAN2": paper_setting(rows)}


def methods(clean: pd.DataFrame, calibration: Calibration) -> Table:
    return {m: by_kind(judge(clean, list(clean.evidence), calibration, m)) for m in METHODS}


def part_combinations(test: pd.DataFrame, calibration: Calibration) -> Table:
    """The ensemble paper's five single parts and 26 combinations."""
    test = test[test.kind.isin(("real", *GENERATED))]
    return {
        " + ".join(kinds): _generated(judge(test, list(test.evidence), calibration, "parts", kinds))
        for count in range(1, len(CLASSIFIED_KINDS) + 1)
        for kinds in itertools.combinations(CLASSIFIED_KINDS, count)
    }


def organ_groups(test: pd.DataFrame, calibration: Calibration) -> Table:
    return {
        " + ".join(kinds): by_kind(
            judge(test, list(test.evidence), calibration, "organs", ("face", *kinds))
        )
        for kinds in _ORGAN_GROUPS
    }


def occlusions(versions: dict[str, pd.DataFrame]) -> Table:
    """The same real and generated pictures under each condition; `clean` comes first."""
    table: Table = {}
    for name, rows in versions.items():
        area = auc(rows[rows.kind == "real"].score, rows[rows.kind != "real"].score)
        whole = table["clean"]["AUC"] if table else area
        kept = figure(area["value"] / whole["value"], len(rows)) if area and whole else None
        table[name] = {
            "AUC": area,
            "AUC kept": kept,
            "F1, FFHQ against StyleGAN2": paper_setting(rows),
        }
    return table


def fairness(rows: pd.DataFrame) -> Table:
    """Verdicts on real adults by UTKFace's labels, which its file names hold."""
    if rows.empty:
        return {}
    codes = rows.path.str.extract(r"\d+_(\d)_(\d)_[^/]*$").dropna().astype(int)
    return {
        f"{_RACES[race]} {_GENDERS[gender]}": verdict_rates(rows.loc[group.index])
        for (race, gender), group in codes.groupby([1, 0])
    }


def suspected_kinds(rows: pd.DataFrame) -> dict[str, Any]:
    """How often a fake that is called fake gets its own kind named."""
    caught = rows[(rows.kind != "real") & (rows.verdict == "fake")]
    named = np.array([face and face.suspected_kind for face in map(leading_face, caught.report)])
    return {kind: rate(named[caught.kind == kind] == kind) for kind in sorted(set(caught.kind))}
