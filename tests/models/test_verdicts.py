import pytest
from support import face_evidence, used

from fpdf_hf.models.evidence import Evidence
from fpdf_hf.models.fusion import Calibration, sigmoid
from fpdf_hf.models.report import Provenance
from fpdf_hf.models.verdicts import decide

CENTRE = ("left_eye", "right_eye", "nose", "mouth")


def report(*faces, provenance=None, **options):
    return decide(
        Evidence("x", (500, 500), list(faces), provenance=provenance), Calibration(), **options
    )


@pytest.mark.parametrize(
    ("face", "verdict", "reason"),
    [
        (face_evidence(-6), "real", None),
        (face_evidence(6), "fake", None),
        (face_evidence(0), "uncertain", "mixed_evidence"),
        (face_evidence(-6, mouth=7), "uncertain", "suspect_part"),
        (face_evidence(9, side=30), "uncertain", "too_small"),
        (face_evidence(9, sharpness=0.05), "uncertain", "too_blurred"),
        (face_evidence(9, without=CENTRE), "uncertain", "mostly_hidden"),
        (face_evidence(-6, without=("mouth", "nose"), mouth=99), "real", None),
    ],
)
def test_verdicts(face, verdict, reason):
    result = report(face)
    assert (result.verdict, result.faces[0].verdict, result.faces[0].reason) == (
        verdict,
        verdict,
        reason,
    )


def test_no_face_is_an_ordinary_result():
    assert (report().verdict, report().fake_probability, report().error) == ("no_face", None, None)


def test_the_parts_method_is_the_papers_average_of_the_visible_parts():
    hidden = ("left_eye", "left_cornea", "right_eye", "right_cornea")
    result = report(face_evidence(without=hidden, face=2, nose=-1, mouth=0.5), method="parts")
    assert used(result.faces[0]) == {"face", "nose", "mouth"}
    assert result.fake_probability == pytest.approx(
        (sigmoid(2) + sigmoid(-1) + sigmoid(0.5)) / 3, abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "name", "reason"),
    [
        ({"exclude": ["eye"]}, "left_eye", "excluded"),
        ({"exclude": "mouth"}, "mouth", "excluded"),
        ({"method": "parts"}, "left_ear", "not_in_method"),
        ({"method": "organs"}, "left_cornea", "not_in_method"),
        ({}, "nose", "not_visible"),
    ],
)
def test_a_part_that_does_not_vote_says_why(options, name, reason):
    [face] = report(face_evidence(1, without=["nose"]), **options).faces
    [part] = [part for part in face.parts if part.name == name]
    assert (part.used, part.reason, part.fake_probability, part.weight) == (False, reason, None, 0)
    assert sum(part.weight for part in face.parts) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("method", ["fused", "parts", "organs"])
def test_an_excluded_parts_score_changes_nothing(method):
    low, high = (
        report(face_evidence(mouth=odds), method=method, exclude=["mouth"]) for odds in (-9, 9)
    )
    assert low == high


def test_leaving_everything_out_gives_no_score():
    result = report(
        face_evidence(9), exclude=["face", "eye", "cornea", "nose", "mouth", "eyebrow", "ear"]
    )
    assert (result.verdict, result.fake_probability) == ("uncertain", None)


def test_the_picture_follows_its_most_suspect_judgeable_face():
    assert report(face_evidence(-6), face_evidence(8)).verdict == "fake"
    assert report(face_evidence(-6), face_evidence(8, side=20)).verdict == "real"


def test_one_unlucky_face_does_not_condemn_a_crowd_but_a_clear_fake_does():
    others = [face_evidence(-6)] * 29
    assert report(face_evidence(2.5)).verdict == "fake"
    assert report(face_evidence(2.5), *others).verdict == "uncertain"
    assert report(face_evidence(0.5), *others).verdict == "uncertain"
    assert report(face_evidence(9), *others).verdict == "fake"


def test_provenance_leaves_the_probability_alone():
    declared = report(
        face_evidence(-3), provenance=Provenance("iptc", True, [], None, None, "unsigned")
    )
    assert declared.declares_generated
    assert declared.fake_probability == report(face_evidence(-3)).fake_probability


@pytest.mark.parametrize("options", [{"exclude": ["chin"]}, {"method": "best"}])
def test_unknown_options_are_refused(options):
    with pytest.raises(ValueError, match="Unknown"):
        report(**options)
