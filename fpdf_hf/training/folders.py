"""A user's own `real/` and `fake/` folders, as a table like the corpus's."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..models.configuration_fpdf import FAKE_KINDS
from ..models.files import atomic_path
from ..models.locating import Locator
from ..models.reading import SUFFIXES, UnreadablePictureError, read_picture
from .corpus import BOX_COLUMNS

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v"})
FRAMES_PER_VIDEO = 16
# From this many subfolders on, each is taken to hold the frames of one video.
_FRAME_FOLDERS = 10
_SPLITS = ("train",) * 8 + ("val", "test")
_EMPTY_COLUMNS = ("head", *BOX_COLUMNS, "generator", "occlusion", "edited_parts", "mask_file")


def load_folder(folder: Path, data_dir: Path) -> pd.DataFrame:
    """List the pictures and video frames; frames are extracted into `data_dir`."""
    records = []
    for label in ("real", "fake"):
        files = [
            path
            for path in sorted((folder / label).rglob("*"))
            if path.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES and not path.name.startswith(".")
        ]
        if not files:
            raise FileNotFoundError(f"{folder / label} holds no pictures or videos.")
        by_folder = len(Counter(file.parent for file in files)) >= _FRAME_FOLDERS
        for file in tqdm(files, desc=f"Listing {label}"):
            relative, is_video = (
                file.relative_to(folder / label),
                file.suffix.lower() in VIDEO_SUFFIXES,
            )
            named = [part for part in relative.parts[:-1] if part in FAKE_KINDS]
            kind = "real" if label == "real" else (*named, "swap" if is_video else "gan")[0]
            group = _group(file, is_video, by_folder and len(relative.parts) > 1)
            records += [
                {
                    "file": str(picture),
                    "blob": _digest(str(picture.resolve())),
                    "source": label,
                    "label": label,
                    "kind": kind,
                    "group": group,
                    "split": _SPLITS[int(_digest(group), 16) % len(_SPLITS)],
                }
                for picture in (_frames(file, data_dir / "frames") if is_video else [file])
            ]
    return pd.DataFrame(records).assign(**dict.fromkeys(_EMPTY_COLUMNS, ""))


def with_boxes(rows: pd.DataFrame, locator: Locator) -> pd.DataFrame:
    """Add the boxes of each picture's largest face, and drop the pictures without one."""
    rows = rows.copy()
    for row in tqdm(rows.itertuples(), total=len(rows), desc="Finding faces"):
        try:
            found = locator.find([read_picture(row.file)], locator.config.part_threshold)[0]
        except UnreadablePictureError as error:
            logger.warning("Skipped %r: %s", row.file, error)
            continue
        for portrait in found.portraits[:1]:
            for name in portrait.parts.keys() & {"face", *BOX_COLUMNS}:
                box = " ".join(f"{value:.1f}" for value in portrait.box_in_picture(name))
                rows.loc[row.Index, "head" if name == "face" else name] = box
    return rows[rows["head"] != ""]


def _group(file: Path, is_video: bool, in_frame_folder: bool) -> str:
    if not is_video and not in_frame_folder:
        return file.stem
    # FaceForensics++ calls the forgeries of video 000 `000_003`; they share its split.
    return re.sub(r"^(\d+)_\d+$", r"\1", file.stem if is_video else file.parent.name)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:40]


def _frames(file: Path, cache: Path) -> Iterator[Path]:
    name = _digest(f"{file.resolve()} {file.stat().st_size} {file.stat().st_mtime_ns}")
    video = cv2.VideoCapture(str(file))
    count = max(0, int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
    if not count:
        logger.warning("Skipped %r: the video cannot be decoded.", str(file))
    for index in np.linspace(0, count - 1, min(count, FRAMES_PER_VIDEO)).astype(int):
        target = cache / f"{name}-{index}.png"
        if not target.exists():
            video.set(cv2.CAP_PROP_POS_FRAMES, int(index))
            found, frame = video.read()
            if not found:
                continue
            with atomic_path(target) as path:
                path.write_bytes(cv2.imencode(".png", frame)[1].tobytes())
        yield target
    video.release()
