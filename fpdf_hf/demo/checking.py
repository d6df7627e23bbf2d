"""The page's events for one photo: analyse it, cover it, and judge it again."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from ..covers import face_mask, put_on, sunglasses
from ..models.analysis import Opened, open_picture
from ..models.evidence import Evidence
from ..models.geometry import iou
from ..models.report import Method
from ..models.verdicts import decide
from ..output import leading_face, printable
from .drawing import preview
from .examples import Example
from .service import Service
from .uploads import refusal, uploaded
from .view import face_window, markup, stage

_COVERS = {"mask": face_mask, "sunglasses": sunglasses}
_BRUSH_COLOUR = (40, 40, 40)
_Coordinate = Annotated[FiniteFloat, Field(ge=-1e6, le=1e6)]


class Stroke(BaseModel):
    width: float = Field(gt=0, le=10_000)
    points: list[tuple[_Coordinate, _Coordinate]] = Field(min_length=1, max_length=2000)


class Wish(BaseModel):
    """All that the visitor has chosen; the browser holds it and sends it with every event."""

    upload: str | None = None
    example: int = Field(0, ge=0)
    name: str = Field("", max_length=1000)
    threshold: float | None = None
    method: Method = "fused"
    face: int | None = Field(None, ge=0)
    excluded: list[str] = []
    covers: list[Literal["mask", "sunglasses"]] = Field([], max_length=2)
    strokes: list[Stroke] = Field([], max_length=200)

    @property
    def subject(self) -> tuple[Any, ...]:
        """What the networks' evidence depends on."""
        return self.upload, self.example, self.threshold


@dataclass(frozen=True)
class Session:
    """What the server remembers between events: scores and boxes, and no pixels."""

    subject: tuple[Any, ...]
    original: Evidence
    covered: Evidence | None = None


class Checker:
    def __init__(self, service: Service, examples: list[Example]) -> None:
        self.service, self.examples = service, examples
        # Each visit opens with an example, which must not cost the visitor GPU time.
        self._example_evidence: dict[int, Evidence] = {}

    def analyse(self, wish: Wish, session: Session | None) -> tuple[dict[str, Any], Session]:
        """Run the networks on what is new: the photo, or its covered copy."""
        self.service.check(wish.threshold, wish.method, wish.excluded)
        opened = open_picture(uploaded(wish.upload) if wish.upload else self._example(wish).file)
        pixels, subject = opened.pixels, wish.subject
        if pixels is None:
            session = Session(subject, opened.evidence)
            return self.judge(wish, session), session
        if session is None or session.subject != subject:
            session = Session(subject, self._examine_original(opened, wish))
        original = session.original
        pictures = {"whole": preview(pixels, 900)}
        for index in range(len(original.faces)):
            side = 720 if len(original.faces) < 5 else 360
            pictures[f"face-{index}"] = preview(_inside(pixels, face_window(original, index)), side)
        covered = None
        if original.faces and (wish.covers or wish.strokes):
            index = self._chosen(wish, original)
            pixels = _cover(
                pixels, wish, {n: s.box for n, s in original.faces[index].sightings.items()}
            )
            [covered] = self.service.examine([replace(opened, pixels=pixels)], wish.threshold)
            pictures["covered"] = preview(_inside(pixels, face_window(original, index)), 720)
        session = replace(session, covered=covered)
        return self.judge(wish, session) | {"pictures": pictures}, session

    def judge(self, wish: Wish, session: Session | None) -> dict[str, Any]:
        """Draw the verdict from stored evidence; no network runs."""
        if session is None or session.subject != wish.subject:
            raise refusal("This analysis has expired. Choose the photo again.")
        self.service.check(wish.threshold, wish.method, wish.excluded)
        name = printable(wish.name) if wish.upload else self._example(wish).file.name
        original, covered = replace(session.original, source=name), session.covered
        choices = (self.service.calibration, wish.method, wish.excluded)
        report, stages, index = decide(original, *choices), [], None
        if original.faces:
            index = self._chosen(wish, original)
            window = face_window(original, index)
            stages = [stage(f"face-{index}", window, original, report, index)]
            if covered:
                box = original.faces[index].sightings["face"].box
                same = (
                    i
                    for i, f in enumerate(covered.faces)
                    if iou(f.sightings["face"].box, box) > 0.3
                )
                stages.append(
                    stage("covered", window, covered, decide(covered, *choices), next(same, None))
                )
        html = markup(
            "result.html",
            report=report,
            stages=stages,
            chosen=index,
            size=original.size,
            wish=wish,
            threshold=wish.threshold or self.service.default_threshold,
            caption=name if wish.upload else f"Example. {self._example(wish).credit}",
        )
        return {"html": html, "face": index, "report": report.to_dict()}

    def _example(self, wish: Wish) -> Example:
        return self.examples[wish.example % len(self.examples)]

    def _examine_original(self, opened: Opened, wish: Wish) -> Evidence:
        shared, key = not wish.upload and wish.threshold is None, wish.example % len(self.examples)
        if shared and key in self._example_evidence:
            return self._example_evidence[key]
        [evidence] = self.service.examine([opened], wish.threshold)
        if shared:
            self._example_evidence[key] = evidence
        return evidence

    def _chosen(self, wish: Wish, evidence: Evidence) -> int:
        if wish.face is not None and wish.face < len(evidence.faces):
            return wish.face
        report = decide(evidence, self.service.calibration, wish.method)
        # Where nothing stands out, the largest face.
        lead = leading_face(report) if report.verdict != "real" else None
        return report.faces.index(lead) if lead else 0


def _cover(pixels: np.ndarray, wish: Wish, boxes: dict[str, np.ndarray]) -> np.ndarray:
    covered = pixels.copy()
    for name in wish.covers:
        put_on(covered, _COVERS[name](), boxes)
    for stroke in wish.strokes:
        line = np.array(stroke.points + stroke.points[-1:]).round().astype(np.int32)
        cv2.polylines(
            covered, [line], False, _BRUSH_COLOUR, max(1, round(stroke.width)), cv2.LINE_AA
        )
    return covered


def _inside(pixels: np.ndarray, window: list[int]) -> np.ndarray:
    x0, y0, x1, y1 = window
    return pixels[y0:y1, x0:x1]
