"""The table of labelled pictures that training and evaluation read."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..models.geometry import PART_NAMES, kind_of

CATALOGUE = Path(__file__).parent / "catalogue"
BOX_COLUMNS = tuple(name for name in PART_NAMES if kind_of(name) not in ("face", "ear"))


def read_table(name: str) -> pd.DataFrame:
    """Read one catalogue table with every cell as text, and empty cells as `""`."""
    return pd.read_csv(CATALOGUE / name, dtype=str, keep_default_na=False)


def picture_name(row: Any) -> str:
    """Name a catalogued picture's file. Tiles and video frames become PNG files of their own."""
    piece = row.region.replace(" ", "-") or row.frame
    return f"{row.blob}-{piece}.png" if piece else row.blob + Path(row.path).suffix.lower()


def load_corpus(data_dir: Path) -> pd.DataFrame:
    """Return the catalogue's rows that have been pulled, with their `file` and `mask_file`."""
    folder = data_dir / "pictures"
    rows = read_table("images.csv.gz").merge(read_table("sources.csv")[["source", "generator"]])
    names = pd.Series([picture_name(row) for row in rows.itertuples()])
    rows["file"] = [str(folder / name) for name in names]
    rows["mask_file"] = [str(folder / f"{blob}.png") if blob else "" for blob in rows.mask_blob]
    rows = rows[names.isin({path.name for path in folder.glob("*")})]
    if rows.empty:
        raise FileNotFoundError(f"No corpus in {data_dir}. Run `fpdf-hf data pull` first.")
    return rows.reset_index(drop=True)


def parse_box(text: str) -> np.ndarray:
    """Turn the catalogue's `x0 y0 x1 y1` into a float array."""
    return np.array(text.split(), dtype=np.float32)


def row_boxes(row: Any) -> dict[str, np.ndarray]:
    """The boxes that a row gives for its largest face, by part name."""
    texts = {"face": row.head} | {name: getattr(row, name) for name in BOX_COLUMNS}
    return {name: parse_box(text) for name, text in texts.items() if text}
