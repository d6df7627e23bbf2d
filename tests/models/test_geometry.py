import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpdf_hf.models.arranging import Detection, lean_degrees, name_parts, parts_of, suppress
from fpdf_hf.models.cropping import cut, into_crop, levelled, square_around
from fpdf_hf.models.geometry import centre, iou, map_box, similarity, size, span

coordinates, extents = st.floats(-500, 500), st.floats(2, 400)
boxes = st.builds(
    lambda x, y, w, h: np.array([x, y, x + w, y + h]), coordinates, coordinates, extents, extents
)
FACE = {
    "face": (0, 0, 100, 120),
    "right_eye": (18, 32, 38, 40),
    "left_eye": (62, 32, 82, 40),
    "right_cornea": (24, 31, 33, 40),
    "nose": (36, 36, 64, 72),
    "mouth": (30, 80, 70, 95),
    "left_ear": (98, 35, 112, 70),
}


def detections(layout, matrix=None):
    matrix = np.eye(3) if matrix is None else matrix
    return [
        Detection(name.rpartition("_")[2], map_box(np.array(box, float), matrix), 0.9)
        for name, box in layout.items()
    ]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((0, 0, 10, 10), (0, 0, 10, 10), 1),
        ((0, 0, 10, 10), (5, 0, 15, 10), 1 / 3),
        ((0, 0, 10, 10), (10, 0, 20, 10), 0),  # touching
        ((0, 0, 10, 10), (20, 20, 30, 30), 0),  # apart on both axes
        ((5, 5, 5, 5), (5, 5, 5, 5), 0),  # empty
    ],
)
def test_iou(first, second, expected):
    assert iou(np.array(first), np.array(second)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("box", "margin", "expected"),
    [
        ((10, 10, 30, 20), 1, (10, 5, 30, 25)),
        ((0, 0, 10, 10), 2, (-5, -5, 15, 15)),
        ((3, 3, 3, 3), 1, (2, 2, 4, 4)),
    ],
)
def test_square_around(box, margin, expected):
    assert square_around(np.array(box), margin).tolist() == list(expected)


@given(boxes, boxes)
def test_span_holds_both_boxes(first, second):
    whole = span([first, second])
    assert span([whole, first, second]).tolist() == whole.tolist()
    assert 0 <= iou(first, second) <= 1 + 1e-9


@given(boxes, st.floats(0.1, 10), st.sampled_from([0, 90, 180, 270]))
def test_quarter_turns_are_undone_exactly(box, scale, degrees):
    matrix = similarity(np.array([3, 4]), np.array([50, -7]), scale, degrees)
    assert map_box(map_box(box, matrix), np.linalg.inv(matrix)) == pytest.approx(box, abs=1e-6)


@given(boxes, st.sampled_from([42, 84, 224]))
def test_any_square_can_be_cut(box, side):
    crop = cut(np.zeros((90, 130, 3), np.uint8), square_around(box, 1.2), side)
    assert crop.shape == (side, side, 3)


def test_a_crop_shows_what_its_matrix_says_and_grey_outside():
    pixels = np.zeros((100, 100, 3), np.uint8)
    pixels[10:20, 30:50] = 255
    square = np.array([-20, -20, 80, 80])
    crop = cut(pixels, square, 50)
    x0, y0, x1, y1 = map_box(np.array([30, 10, 50, 20]), into_crop(square, 50)).round().astype(int)
    assert (crop[y0:y1, x0:x1] == 255).all()
    assert (crop == 255).sum() == 3 * (x1 - x0) * (y1 - y0)
    assert (crop[:10] == 114).all()


def test_a_quarter_turn_loses_no_sharpness():
    pixels = np.random.default_rng(0).integers(0, 256, (90, 90, 3), np.uint8)
    patch, _ = levelled(pixels, np.array([20, 20, 70, 70]), 90, 500)
    assert np.array_equal(patch, np.rot90(pixels))


def test_suppression_keeps_one_box_per_object_and_kind():
    candidates = np.array([[0, 0, 10, 10], [0, 0, 10, 11], [50, 50, 60, 60], [0, 0, 10, 10.0]])
    scores = np.array([[0.9, 0], [0.6, 0], [0.2, 0], [0, 0.7]])
    assert [(d.kind, d.confidence) for d in suppress(candidates, scores, 0.5)] == [
        ("face", 0.9),
        ("eye", 0.7),
    ]


@pytest.mark.parametrize("degrees", [0, 30, -45, 90, -90, 179])
def test_left_and_right_are_the_subjects_at_any_lean(degrees):
    face, *parts = detections(FACE, similarity(np.zeros(2), np.zeros(2), degrees=degrees))
    lean = lean_degrees(face, parts[::-1])
    assert lean == pytest.approx(degrees, abs=0.1)
    named = name_parts(face, parts[::-1], lean)
    assert all(named[name] is part for name, part in zip(FACE, [face, *parts], strict=True))


@pytest.mark.parametrize(
    ("missing", "expected"),
    [
        (["left_eye"], {"right_eye", "right_cornea"}),
        (["right_eye"], {"left_eye"}),  # a cornea needs its eye
        (["left_eye", "right_eye"], set()),
    ],
)
def test_single_eyes(missing, expected):
    face, *parts = detections({name: box for name, box in FACE.items() if name not in missing})
    assert {
        name for name in name_parts(face, parts, 0) if "eye" in name or "cornea" in name
    } == expected


def test_a_neighbours_parts_are_not_taken():
    ours = detections({name: FACE[name] for name in ("face", "nose")})
    theirs = detections(FACE, similarity(np.zeros(2), np.array([75, 0])))
    [part] = parts_of(ours[0], ours + theirs)
    assert part is ours[1]
    assert centre(part.box)[0] < size(ours[0].box)[0]
