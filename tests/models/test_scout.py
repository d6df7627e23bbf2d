import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import head

from fpdf_hf.models.geometry import iou
from fpdf_hf.models.locating import Locator
from fpdf_hf.models.scout import SCOUT_STRIDE, is_marked, windows


def scouted(cells):
    log_odds = np.full((64, 96), -20.0)
    for column, row in cells:
        log_odds[row, column] = 3
    return windows(log_odds)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([], []),
        ([(9, 13)], [[32, 64, 96, 96]]),
        ([(0, 0), (95, 63)], [[0, 0, 64, 64], [704, 448, 64, 64]]),
        ([(index, index * 2 // 3) for index in range(96)], [[0, 0, 768, 512]]),  # nearly all
    ],
)
def test_windows(cells, expected):
    assert scouted(cells) == expected


@given(st.lists(st.tuples(st.integers(0, 95), st.integers(0, 63)), max_size=40))
def test_every_likely_cell_lies_in_a_window_that_the_detector_can_read(cells):
    found = np.array(scouted(cells)).reshape(-1, 4)
    starts, ends = found[:, :2], found[:, :2] + found[:, 2:]
    assert (found % 32 == 0).all() and (ends <= (768, 512)).all()
    for pixel in SCOUT_STRIDE * np.array(cells).reshape(-1, 2):
        assert ((starts <= pixel) & (pixel < ends)).all(axis=1).any()


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([20, 4, 52, 36], True),
        ([30, 14, 62, 46], True),
        ([0, 0, 160, 160], False),  # the cell is inside, but far from the middle
        ([-40, -40, 10, 10], False),
        ([900, 900, 950, 950], False),
    ],
)
def test_a_proposal_counts_where_the_scout_marks_its_middle(box, expected):
    log_odds = np.full((24, 24), -20.0)
    log_odds[2, 4] = 3
    assert is_marked(log_odds, np.array(box)) == expected


def test_scouting_finds_the_same_faces_in_a_fraction_of_the_pixels(detector):
    photo = Image.fromarray(skimage.data.rocket()).resize((4000, 3000))
    for index, side in enumerate((90, 120, 170, 240, 330, 450, 600)):
        photo.paste(head(side), (40 + 540 * index, 2700 - 400 * index))

    def search(scout):
        pixels = []

        def network(values):
            pixels.append(values[:, 0].numel())
            return detector.locator.network(values)

        locator = Locator(network, detector.locator.config, detector.locator.device, scout)
        [found] = locator.find([np.asarray(photo)], 0.55)
        return np.array([one.box_in_picture("face") for one in found.portraits]), sum(pixels)

    (quick, few), (thorough, many) = search(detector.locator.scout), search(None)
    assert len(quick) == len(thorough) == 7
    assert all(iou(one, other) > 0.85 for one, other in zip(quick, thorough, strict=True))
    assert few < 0.6 * many
