"""The page's example photos, all free to show."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import skimage.data

from ..training.corpus import load_corpus

# The corpus's sources under CC0 or CC BY. The examples are from pictures that training never saw.
_FREE_SOURCES = {
    "faker-sd3": "Generated with Stable Diffusion 3: faker-js person portraits, CC0.",
    "london-set": "Real: Face Research Lab London Set, DeBruine and Jones 2017, CC BY 4.0.",
}
_PER_SOURCE = 2


@dataclass(frozen=True)
class Example:
    file: Path
    credit: str


def find_examples(data_dir: Path) -> list[Example]:
    astronaut = Path(skimage.data.__file__).with_name("astronaut.png")
    examples = [Example(astronaut, "Real: Eileen Collins, by NASA, public domain.")]
    if (data_dir / "pictures").is_dir():
        with suppress(FileNotFoundError):
            rows = load_corpus(data_dir).query("split in ('test', 'unseen')")
            for source, credit in _FREE_SOURCES.items():
                files = rows[rows.source == source].sort_values("blob").file[:_PER_SOURCE]
                examples += [Example(Path(file), credit) for file in files]
    return examples
