"""How well the part detector finds faces and parts, and how often hidden parts vote."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..models.geometry import PART_KINDS, Box, centre, iou, kind_of
from ..models.locating import Locator, Portrait
from ..models.reading import read_picture
from ..training.part_labels import catalogue_labels
from .metrics import average_precision, figure, rate

_MAIN_KINDS = ("face", "eye", "nose", "mouth")
_LOWEST_THRESHOLD = 0.05
# The nose lies this many eye distances to one side in a head turned by about 15 degrees.
_TURNED_FROM = 0.1


def box_accuracy(locator: Locator, rows: pd.DataFrame) -> dict[str, Any]:
    """AP at an IoU of 0.5 for each kind of part, by split and pose."""
    records = [
        record
        for row in tqdm(rows.itertuples(), total=len(rows), desc="boxes")
        for record in _match(
            row, locator.find([read_picture(row.file)], _LOWEST_THRESHOLD)[0].portraits
        )
    ]
    table = pd.DataFrame(
        records, columns=["split", "pose", "kind", "labelled", "found", "confidence"]
    )
    results = {}
    for (split, pose), group in table.groupby(["split", "pose"]):
        kinds = {}
        for kind in PART_KINDS:
            of_kind = group[group.kind == kind]
            found = of_kind[of_kind.found]
            kinds[kind] = average_precision(
                found.labelled, found.confidence, int(of_kind.labelled.sum())
            )
        main = [score["value"] for kind in _MAIN_KINDS if (score := kinds[kind])]
        faces = int(group[group.kind == "face"].labelled.sum())
        results[f"{split}, {pose}"] = {"mean": figure(np.mean(main), faces)} | kinds
    return results


def _match(row: Any, portraits: list[Portrait]) -> Iterator[tuple[Any, ...]]:
    labels = catalogue_labels(row)
    eyes = centre(labels.boxes["left_eye"]) - centre(labels.boxes["right_eye"])
    offset = (
        (centre(labels.boxes["nose"]) - centre(labels.boxes["right_eye"])) @ eyes / (eyes @ eyes)
    )
    pose = "turned" if abs(offset - 0.5) > _TURNED_FROM else "frontal"
    if row.other_faces != "0":
        # Other faces have no labels, so only the labelled face's detections can be scored.
        portraits = [
            p for p in portraits if iou(p.box_in_picture("face"), labels.boxes["face"]) > 0.2
        ]
    for kind in sorted(set(PART_KINDS) - labels.unknown_kinds):
        wanted: list[Box] = [box for name, box in labels.visible.items() if kind_of(name) == kind]
        found = [
            (part.confidence, portrait.box_in_picture(name))
            for portrait in portraits
            for name, part in portrait.parts.items()
            if part.kind == kind
        ]
        for confidence, box in sorted(found, key=lambda pair: -pair[0]):
            overlaps = [float(iou(box, other)) for other in wanted]
            if hit := max(overlaps, default=0) >= 0.5:
                wanted.pop(int(np.argmax(overlaps)))
            yield row.split, pose, kind, hit, True, confidence
        yield from [(row.split, pose, kind, True, False, 0.0)] * len(wanted)


def finding_rates(clean: pd.DataFrame, nobody: pd.DataFrame) -> dict[str, Any]:
    """From reports at default settings: faces found, and which parts of covered faces vote."""

    def votes(rows: pd.DataFrame, kind: str) -> Any:
        faces = [report.faces[0] for report in rows.report if report.faces]
        return rate([any(p.used and kind_of(p.name) == kind for p in face.parts) for face in faces])

    masked, shaded = clean[clean.occlusion == "mask"], clean[clean.occlusion == "sunglasses"]
    portraits = clean[clean.occlusion != "mask"]
    return {
        "A face found in portraits": rate(portraits.verdict != "no_face"),
        "A face found in DFDC crops": rate(clean[clean.dfdc].verdict != "no_face"),
        "A face found in masked portraits": rate(masked.verdict != "no_face"),
        "A face found where there is none": rate(nobody.verdict != "no_face"),
        "The mouth votes under a real mask": votes(masked, "mouth"),
        "The nose votes under a real mask": votes(masked, "nose"),
        "An eye votes above a real mask": votes(masked, "eye"),
        "An eye votes behind real sunglasses": votes(shaded, "eye"),
        "The mouth votes below real sunglasses": votes(shaded, "mouth"),
    }
