"""The shipped results file, and the templates that quote it."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_PACKAGE = Path(__file__).parent
SHIPPED_RESULTS = _PACKAGE / "weights" / "results.json"


def project_file(name: str) -> Path:
    """A file from the top of the repository; a wheel carries them inside the package."""
    packaged = _PACKAGE / "hub" / name
    return packaged if packaged.exists() else _PACKAGE.parent / name


def load_results(file: Path = SHIPPED_RESULTS) -> dict[str, Any]:
    return json.loads(file.read_text(encoding="utf-8"))


def render(template: str, **values: Any) -> str:
    """Fill a Markdown template from `hub_cards/`."""
    environment = Environment(
        loader=FileSystemLoader(project_file("hub_cards")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": _number, "percent": _percent, "table": _table}
    return environment.get_template(template).render(values)


def _number(figure: dict[str, Any] | None, interval: bool = False) -> str:
    if not figure:
        return "-"
    spread = (
        f" ({figure['low']:.3f} to {figure['high']:.3f})"
        if interval and figure["low"] is not None
        else ""
    )
    return f"{figure['value']:.3f}{spread}"


def _percent(figure: dict[str, Any] | None) -> str:
    return f"{figure['value']:.1%}" if figure else "-"


def _table(rows: dict[str, dict[str, Any]], interval: bool = False, count: bool = False) -> str:
    """A Markdown table of figures; `count` adds the number of pictures behind its first column."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["", *["pictures"] * count, *columns], ["---"] * (len(columns) + 1 + count)]
    for name, row in rows.items():
        pictures = str((row.get(columns[0]) or {}).get("count", 0))
        cells = [_number(row.get(column), interval) for column in columns]
        lines.append([name.replace("_", " "), *[pictures] * count, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
