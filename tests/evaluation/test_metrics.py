import pytest

from fpdf_hf.evaluation.metrics import auc, average_precision, calibration_error, f1, rate


@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        (auc([0.1, 0.2], [0.8, 0.9]), 1),
        (auc([0.1, 0.6], [0.5, 0.9]), 0.75),
        (auc([0.5, 0.5], [0.5, 0.5]), 0.5),  # ties
        (f1([1, 1, 0, 0], [0.9, 0.1, 0.8, 0.2]), 0.5),
        (rate([True, False, False, False]), 0.25),
        (calibration_error([1, 0], [0.55, 0.55]), 0.05),
        (calibration_error([0, 1], [1.0, 0.0]), 1),
        (average_precision([True, True], [0.9, 0.8], 4), 0.5),  # half are never found
        (average_precision([False, True], [0.9, 0.8], 1), 0.5),
        (average_precision([], [], 3), 0),
    ],
)
def test_figures(figure, expected):
    assert figure["value"] == pytest.approx(expected)


def test_no_errors_in_a_small_sample_still_leave_an_interval():
    assert 0.03 < rate([False] * 100)["high"] < 0.04


def test_nothing_to_measure_gives_no_figure():
    assert auc([], [0.5, 0.6]) is rate([]) is average_precision([], [], 0) is None
