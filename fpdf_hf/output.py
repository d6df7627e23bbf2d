"""Reports as text. File names and metadata come from strangers, and stay text in every format."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from .models.report import REASON_WORDS, SIGNATURE_WORDS, Face, Report

COLUMNS = (
    "source",
    "verdict",
    "fake_probability",
    "declares_generated",
    "faces",
    "faces_left_out",
    "suspected_kind",
    "parts_used",
    "parts_hidden",
    "error",
)


def printable(text: str) -> str:
    """Spell out control characters, which could move a terminal's cursor or reverse a name."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def leading_face(report: Report) -> Face | None:
    """The face that the picture's verdict follows."""
    return max(
        report.faces,
        key=lambda face: (face.verdict == report.verdict, face.fake_probability or 0),
        default=None,
    )


def summary(report: Report) -> dict[str, Any]:
    """One flat row per picture, with `COLUMNS` as its keys."""
    face = leading_face(report)
    parts = face.parts if face else []
    return {
        "source": report.source,
        "verdict": report.verdict,
        "fake_probability": report.fake_probability,
        "declares_generated": report.declares_generated,
        "faces": len(report.faces),
        "faces_left_out": report.faces_left_out,
        "suspected_kind": face.suspected_kind if face else None,
        "parts_used": " ".join(part.name for part in parts if part.used),
        "parts_hidden": " ".join(part.name for part in parts if part.reason == "not_visible"),
        "error": report.error,
    }


def jsonl_lines(reports: Iterable[Report]) -> Iterator[str]:
    return (json.dumps(report.to_dict()) for report in reports)


def csv_lines(reports: Iterable[Report]) -> Iterator[str]:
    yield ",".join(COLUMNS)
    for report in reports:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(map(_inert, summary(report).values()))
        yield line.getvalue()


def table_lines(reports: Iterable[Report]) -> Iterator[str]:
    yield f"{'VERDICT':<10}{'P(FAKE)':>7}{'FACES':>7}  FILE"
    for report in reports:
        probability = "-" if report.fake_probability is None else f"{report.fake_probability:.3f}"
        verdict = (report.verdict or "error") + "*" * report.declares_generated
        notes = "".join(f"  [{note}]" for note in _notes(report))
        yield printable(
            f"{verdict:<10}{probability:>7}{len(report.faces):>7}  {report.source}{notes}"
        )


def _notes(report: Report) -> Iterator[str]:
    if report.error:
        yield report.error
    if report.provenance and report.declares_generated:
        yield f"*declares itself AI-generated; {SIGNATURE_WORDS[report.provenance.signature]}"
    if face := leading_face(report):
        if face.reason:
            yield REASON_WORDS[face.reason]
        if face.verdict == "fake" and face.suspected_kind:
            yield f"suspected: {face.suspected_kind}"
        if face.reason == "suspect_part":
            yield f"look at: {' '.join(face.suspect_parts)}"
        hidden = [p.name for p in face.parts if p.reason == "not_visible"]
        if central := [name for name in hidden if name.endswith(("eye", "nose", "mouth"))]:
            yield f"hidden: {' '.join(central)}"
    if report.faces_left_out:
        yield f"{report.faces_left_out} more faces left out"


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from reading text as a formula, whichever separator it assumes."""
    if not isinstance(cell, str):
        return cell
    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@])""", r"\1'", printable(cell))
