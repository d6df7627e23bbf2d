"""Copy the catalogued pictures out of their git repositories."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import pandas as pd
from PIL import Image
from tqdm.auto import tqdm

from ..models.files import atomic_path
from ..models.reading import read_picture
from .corpus import parse_box, picture_name, read_table

GITHUB = "https://github.com"


@dataclass(frozen=True)
class Failure:
    """A source of which files could not be had."""

    source: str
    repo: str
    missing_files: int
    cause: str


def wanted_files() -> pd.DataFrame:
    """List every file to get: pictures, their segmentation masks, and occluder cut-outs."""
    pictures = read_table("images.csv.gz").merge(
        read_table("sources.csv")[["source", "repo", "commit"]]
    )
    masks = pictures[pictures.mask_blob != ""].assign(blob=lambda r: r.mask_blob, path="mask.png")
    occluders = read_table("occluders.csv").assign(source="occluders", region="", frame="")
    return pd.concat([pictures, masks, occluders])


def pull(
    files: pd.DataFrame, data_dir: Path, clones: Path | None = None, remote: str = GITHUB
) -> list[Failure]:
    """Store the `files` that `data_dir` still lacks, from `clones` if given, else from `remote`."""
    folder = data_dir / "pictures"
    folder.mkdir(parents=True, exist_ok=True)
    files = files.assign(file=[folder / picture_name(row) for row in files.itertuples()])
    missing = files[[not file.exists() for file in files.file]]
    failures = []
    with tqdm(total=len(files), initial=len(files) - len(missing), unit="file") as progress:
        for (repo, commit), rows in missing.groupby(["repo", "commit"]):
            progress.set_description(repo[:30])
            cause = "the repository lacks them"
            try:
                with tempfile.TemporaryDirectory(dir=data_dir) as scratch:
                    if clones:
                        git_dir = _find_clone(clones, repo)
                    else:
                        git_dir = _fetch(f"{remote}/{repo}", commit, Path(scratch))
                    for blob, content in _read_blobs(git_dir, list(rows.blob.unique())):
                        pieces = rows[rows.blob == blob]
                        _store(content, pieces, Path(scratch))
                        progress.update(len(pieces))
            except subprocess.CalledProcessError as error:
                cause = " ".join(error.stderr.split())
            except OSError as error:
                cause = str(error)
            absent = rows[[not file.exists() for file in rows.file]].source.value_counts()
            failures += [Failure(source, repo, count, cause) for source, count in absent.items()]
    return failures


def _find_clone(clones: Path, repo: str) -> Path:
    owner, name = repo.split("/")
    for folder in (repo, f"{owner}+{name}", f"{owner}_{name}", name, f"{name}.git"):
        for pattern in (".git/HEAD", "HEAD", "*/.git/HEAD", "*/HEAD"):
            if head := next((clones / folder).glob(pattern), None):
                return head.parent
    raise FileNotFoundError(f"no clone of it in {clones}")


def _fetch(url: str, commit: str, git_dir: Path) -> Path:
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    for arguments in (["init", "--bare"], ["fetch", "--quiet", "--depth=1", url, commit]):
        command = ["git", "-C", str(git_dir), *arguments]
        subprocess.run(command, check=True, capture_output=True, text=True, env=environment)
    return git_dir


def _read_blobs(git_dir: Path, blobs: list[str]) -> Iterator[tuple[str, bytes]]:
    command = ["git", "--git-dir", str(git_dir), "cat-file", "--batch"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as git:
        assert git.stdin and git.stdout
        for blob in blobs:
            git.stdin.write(f"{blob}\n".encode())
            git.stdin.flush()
            header = git.stdout.readline().split()
            if header[1:2] == [b"blob"]:
                yield blob, git.stdout.read(int(header[2]) + 1)[:-1]


def _store(content: bytes, pieces: pd.DataFrame, scratch: Path) -> None:
    sheet = read_picture(content) if (pieces.region != "").any() else None
    for row in pieces.itertuples():
        if sheet is not None and row.region:
            x0, y0, x1, y1 = parse_box(row.region).astype(int)
            stored = _png(Image.fromarray(sheet[y0:y1, x0:x1]))
        elif row.frame:
            stored = _png(_video_frame(content, int(row.frame), scratch / "video"))
        else:
            stored = content
        with atomic_path(row.file) as path:
            path.write_bytes(stored)


def _video_frame(content: bytes, index: int, path: Path) -> Image.Image:
    path.write_bytes(content)
    video = cv2.VideoCapture(str(path))
    video.set(cv2.CAP_PROP_POS_FRAMES, index)
    found, frame = video.read()
    video.release()
    if not found:
        raise OSError(f"frame {index} of a video cannot be decoded")
    return Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))


def _png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
