import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import encoded, head, run

from fpdf_hf.models.geometry import map_points
from fpdf_hf.training.corpus import load_corpus, read_table
from fpdf_hf.training.detector_data import SIDE, paper_homography
from fpdf_hf.training.folders import FRAMES_PER_VIDEO, load_folder
from fpdf_hf.training.part_labels import PartLabels
from fpdf_hf.training.pull import pull, wanted_files
from fpdf_hf.training.shards import balancing_weights


def write_video(file, frames=20):
    video = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 64))
    for index in range(frames):
        video.write(np.full((64, 64, 3), 10 * index, np.uint8))
    video.release()


@pytest.fixture
def files(tmp_path):
    """Three pictures in a local repository, and one in a repository that does not exist."""
    (repo := tmp_path / "remote" / "owner" / "name").mkdir(parents=True)
    head().save(repo / "a.png")
    write_video(repo / "b.mp4")

    def git(*arguments):
        return run(
            "git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments, cwd=repo
        ).stdout.strip()

    git("init")
    git("add", ".")
    git("commit", "-m", "pictures")
    picture, video, commit = git("rev-parse", "HEAD:a.png", "HEAD:b.mp4", "HEAD").split()
    return pd.DataFrame(
        [
            ("here", "owner/name", "a.png", picture, "", ""),
            ("here", "owner/name", "a.png", picture, "0 0 30 20", ""),
            ("here", "owner/name", "b.mp4", video, "", "12"),
            ("gone", "owner/gone", "c.png", "0" * 40, "", ""),
        ],
        columns=["source", "repo", "path", "blob", "region", "frame"],
    ).assign(commit=commit)


@pytest.mark.parametrize("from_clones", [True, False])
def test_pull_stores_pictures_names_what_it_lacks_and_resumes(files, tmp_path, from_clones):
    data, remote = tmp_path / "data", tmp_path / "remote"
    [failure] = pull(files, data, remote if from_clones else None, remote.as_uri())
    assert (failure.source, failure.missing_files) == ("gone", 1)
    stored = {Image.open(file).size: file for file in (data / "pictures").iterdir()}
    assert stored[256, 256].read_bytes() == encoded(head())
    assert np.array_equal(Image.open(stored[30, 20]), head().crop((0, 0, 30, 20)))
    assert np.mean(Image.open(stored[64, 64])) == pytest.approx(120, abs=5)
    assert pull(files[:3], data, clones=tmp_path / "nowhere") == []


def test_the_catalogue_is_whole_and_its_groups_keep_to_one_split():
    rows = read_table("images.csv.gz")
    assert (
        rows.source.value_counts().to_dict()
        == read_table("sources.csv").set_index("source").images.astype(int).to_dict()
    )
    fitted = set(rows[rows.split == "train"].group)
    assert not fitted & set(rows[rows.split != "train"].group)
    assert len(wanted_files()) > len(rows)


def test_a_missing_corpus_says_what_to_do(tmp_path):
    with pytest.raises(FileNotFoundError, match="data pull"):
        load_corpus(tmp_path)


def test_a_videos_frames_and_its_forgeries_share_a_split(tmp_path):
    for label in ("real", "fake"):
        (tmp_path / label).mkdir()
        for number in range(8):
            write_video(
                tmp_path / label / (f"00{number}.mp4" if label == "real" else f"00{number}_123.mp4")
            )
    rows = load_folder(tmp_path, tmp_path / "data")
    assert set(rows.groupby("group").size()) == {2 * FRAMES_PER_VIDEO}
    assert set(rows.groupby("group").split.nunique()) == {1}
    assert set(rows.kind) == {"real", "swap"}


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_homography_turns_a_face_without_transposing_it(mirrored):
    right_eye, left_eye, mouth = map_points(
        SIDE * np.array([[0.3, 0.4], [0.7, 0.4], [0.5, 0.7]]), paper_homography(1 / 4, mirrored)
    )
    assert right_eye[0] < mouth[0] < left_eye[0]
    assert mouth[1] > max(right_eye[1], left_eye[1])


def test_a_covered_part_loses_its_label():
    boxes = {"face": (0, 0, 99, 99), "left_eye": (60, 20, 80, 30), "mouth": (30, 70, 70, 85)}
    labels = PartLabels({n: np.array(b) for n, b in boxes.items()}, frozenset(), frozenset())
    opacity = np.zeros((100, 100), np.uint8)
    opacity[35:] = 255
    assert set(labels.under(opacity).visible) == {"face", "left_eye"}


def test_balancing_leaves_size_covers_and_skin_no_hint_of_the_label():
    rng = np.random.default_rng(0)
    label = rng.integers(0, 2, 4000)
    examples = pd.DataFrame(
        {
            "label": label,
            "recipe": 0,
            "detail": np.where(rng.random(4000) < 0.2 + 0.6 * label, 500, 100),
            "covered": rng.random(4000) < 0.5 - 0.4 * label,
            "tight": False,
            "brightness": np.where(rng.random(4000) < 0.15 + 0.4 * label, 70, 170),
        }
    )
    weights = balancing_weights(examples)
    for hint in (examples.detail > 300, examples.covered, examples.brightness < 100):
        assert np.average(label[hint], weights=weights[hint]) == pytest.approx(0.5)
