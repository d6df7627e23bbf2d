"""Accuracy floors on the corpus sample, where it is at hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import SAMPLE, needs_sample

from fpdf_hf.demo.drawing import HEAT_SIDE, heat_map
from fpdf_hf.models.geometry import centre, map_points
from fpdf_hf.models.organs import ORGAN_NAMES
from fpdf_hf.models.reading import read_picture
from fpdf_hf.training.corpus import row_boxes
from fpdf_hf.training.forgeries import blended

pytestmark = needs_sample


@pytest.fixture(scope="module")
def rows(detector):
    table = pd.read_csv(SAMPLE / "labels.csv", dtype=str, keep_default_na=False)
    reports = detector([SAMPLE / file for file in table.file])
    scores = [0.5 if r.fake_probability is None else r.fake_probability for r in reports]
    return table.assign(verdict=[report.verdict for report in reports], score=scores)


def test_faces_are_found(rows):
    assert (rows.verdict != "no_face").mean() >= 0.98


@pytest.mark.parametrize(("kind", "floor"), [("gan", 0.97), ("diffusion", 0.97), ("edit", 0.85)])
def test_auc(rows, kind, floor):
    chosen = rows[rows.kind.isin(["real", kind])]
    assert roc_auc_score(chosen.kind == kind, chosen.score) >= floor


def test_real_people_are_rarely_called_fake(rows):
    assert (rows[rows.kind == "real"].verdict == "fake").mean() <= 0.03


def test_generated_faces_are_rarely_called_real(rows):
    assert (rows[rows.kind.isin(["gan", "diffusion"])].verdict == "real").mean() <= 0.05


def test_the_heat_map_points_at_the_edited_part(detector, rows):
    ranks = []
    for index, row in enumerate(
        rows[rows.source.str.match("ffhq|celeba-hq|ciplab-real")].itertuples()
    ):
        pixels = read_picture(SAMPLE / row.file)
        forged, mask = blended(pixels, row_boxes(row), False, np.random.default_rng(index))
        [evidence] = detector.examine([forged])
        face = evidence.faces[0]
        heat = heat_map(face, set(ORGAN_NAMES) & set(face.sightings))
        places = centre(face.cell_boxes[:36])
        spots = np.concatenate([places, centre(face.cell_boxes[36:84])]).clip(0, 0.999)
        x, y = (
            map_points(spots, face.crop_to_picture)
            .clip(0, np.array(mask.shape[::-1]) - 1)
            .astype(int)
            .T
        )
        column, line = (spots * HEAT_SIDE).astype(int).T
        ranks.append(roc_auc_score(mask[y, x] > 128, heat[line, column]))
    assert len(ranks) >= 10 and np.mean(ranks) > 0.8
