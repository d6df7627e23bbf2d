"""Turning reports into the page's markup. Templates escape every value."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..models.evidence import Evidence
from ..models.geometry import kind_of, map_box, span
from ..models.organs import USUAL_BOXES
from ..models.report import REASON_WORDS, SIGNATURE_WORDS, VERDICT_WORDS, Face, Report
from .drawing import close_up, heat_map, heat_picture

WEB = Path(__file__).parent / "web"
_KIND_WORDS = {
    "gan": "the work of an AI face generator (a GAN)",
    "diffusion": "a picture made by a text-to-image model",
    "swap": "a face swap",
    "edit": "an edit of some parts",
}
_METHOD_WORDS = {"fused": "Both, fused", "parts": "Part classifiers", "organs": "Organ transformer"}


def percent(probability: float | None) -> str:
    """Never 0% or 100%: the model is not that sure of anything."""
    if probability is None:
        return "no score"
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{probability:.0%}"
    )


def tone(probability: float | None) -> str:
    if probability is None:
        return "ignored"
    return "real" if probability < 0.35 else "fake" if probability > 0.75 else "uncertain"


_templates = Environment(loader=FileSystemLoader(WEB), autoescape=True, undefined=StrictUndefined)
_templates.filters |= {"percent": percent, "tone": tone}
_templates.globals |= {
    "VERDICTS": VERDICT_WORDS,
    "REASONS": REASON_WORDS,
    "SIGNATURES": SIGNATURE_WORDS,
    "KINDS": _KIND_WORDS,
    "METHODS": _METHOD_WORDS,
}


def markup(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


@dataclass(frozen=True)
class Stage:
    """One face as it is drawn. `face` is None if a cover made it vanish."""

    picture: str
    window: list[int]
    face: Face | None = None
    hidden_areas: tuple[list[float], ...] = ()
    heat: str = ""
    heat_matrix: str = ""


def stage(
    picture: str, window: list[int], evidence: Evidence, report: Report, index: int | None
) -> Stage:
    if index is None:
        return Stage(picture, window)
    face, seen = report.faces[index], evidence.faces[index]
    hidden = [part.name for part in face.parts if part.reason == "not_visible"]
    areas = [
        map_box(span(np.array(USUAL_BOXES[name]) for name in names), seen.crop_to_picture).tolist()
        for kinds in (("eye",), ("nose", "mouth"))
        if (names := [name for name in hidden if kind_of(name) in kinds])
    ]
    heat = heat_map(seen, [part.name for part in face.parts if part.used])
    matrix = " ".join(f"{value:.3f}" for value in seen.crop_to_picture[:2].T.flatten())
    return Stage(picture, window, face, tuple(areas), heat_picture(heat), matrix)


def face_window(evidence: Evidence, index: int) -> list[int]:
    return close_up(evidence.faces[index].sightings["face"].box, evidence.size).tolist()
