import csv
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import COMMAND, run
from typer.testing import CliRunner

from fpdf_hf.cli import app
from fpdf_hf.models.report import Provenance, Report
from fpdf_hf.output import csv_lines, table_lines


def scan(*arguments):
    return CliRunner().invoke(app, ["scan", *map(str, arguments)])


def test_a_folder_is_walked_and_a_bad_file_is_one_line(portrait_file, portrait_report, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "bad.jpg").write_bytes(b"junk")
    (tmp_path / "notes.txt").write_text("skipped")
    shutil.copy(portrait_file, tmp_path / "sub" / os.fsdecode(b"caf\xe9 \n.JPG"))
    done = run(COMMAND, "scan", tmp_path, "--format", "jsonl", code=1)
    bad, good = map(json.loads, done.stdout.splitlines())
    assert bad["verdict"] is None and "not a JPEG" in bad["error"]
    assert good["faces"] == portrait_report.to_dict()["faces"]


def test_options_reach_the_report(portrait_file):
    result = scan(
        portrait_file,
        "--format",
        "csv",
        "--method",
        "parts",
        "--exclude",
        "eye",
        "--exclude",
        "cornea",
    )
    [row] = csv.DictReader(result.stdout.splitlines())
    assert (result.exit_code, row["parts_used"]) == (0, "face nose mouth")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["missing.jpg"], 1, "No such file"),
        (["x.jpg", "--exclude", "chin"], 2, "Unknown part"),
        (["x.jpg", "--device", "gpu"], 2, "Unknown device"),
        ([], 2, "Missing"),
    ],
)
def test_exit_codes(arguments, code, words):
    result = scan(*arguments)
    assert result.exit_code == code and words in result.output


def test_an_interruption_loses_no_finished_line(portrait_file):
    command = [COMMAND, "scan", "--format", "jsonl", *[portrait_file] * 500]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        lines = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert len(lines) < 500 and all(json.loads(line)["faces"] for line in lines)


def test_help_loads_no_network():
    imports = run(sys.executable, "-X", "importtime", COMMAND, "--help").stderr
    assert "typer" in imports and "torch" not in imports and "numpy" not in imports


@pytest.mark.parametrize(
    "name", ["=1+1.jpg", "+x", "-x", "@SUM(A1)", " =x", "a;=1+1", "\t=x", "a\n=x"]
)
def test_names_never_become_formulas(name):
    text = "\n".join(csv_lines([Report(name, "no_face")]))
    for separator in ",;":
        [_, row] = csv.reader(text.splitlines(), delimiter=separator)
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in row)


def test_names_cannot_steer_a_terminal():
    [_, line] = table_lines([Report("\x1b[2J\u202egpj.exe\r\x9b é", "no_face")])
    assert line.isprintable() and "é" in line


def test_a_declared_picture_is_never_just_real():
    report = Report(
        "x", "real", 0.01, provenance=Provenance("iptc", True, [], None, None, "unsigned")
    )
    assert "declares itself AI-generated" in list(table_lines([report]))[1]
    assert next(csv.DictReader(csv_lines([report])))["declares_generated"] == "True"
