"""Run the examples of the manual's pages, in order, as a reader would."""

import csv
import gzip
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from panelforge.client.cli.main import app
from tests.studies import NCI60, ROOT


def write_series(path, first):
    """An invented stand-in for the quick start's series, with its characteristics."""
    samples = [f"GSM{first + number}" for number in range(16)]
    random = np.random.default_rng
    values = random(0).normal(8, 2, (150, 1)) + random(first).normal(0, 0.5, (150, 16))
    values[:10, ::2] += 2
    tissues = ["Tissue: Liver Tumor Tissue", "Tissue: Liver Non-Tumor Tissue"] * 8
    rows = [
        ["!Series_title", "Invented"],
        ["!Sample_geo_accession", *samples],
        ["!Sample_characteristics_ch1", *tissues],
        ["!series_matrix_table_begin"],
        ["ID_REF", *samples],
        *([f"{probe}_at", *row] for probe, row in enumerate(values.tolist())),
        ["!series_matrix_table_end"],
    ]
    with gzip.open(path, "wt") as file:
        csv.writer(file, delimiter="\t").writerows(rows)


def run(arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("page", "written"),
    [
        ("quickstart", "calls.measures.json"),
        ("formats", "results/markers/markers.csv"),
        ("job-file", "colon-renal/report.html"),
        ("python", "figure.pdf"),
    ],
)
def test_examples_run(page, written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PANELFORGE_STORE", "PANELFORGE_BROKER"):
        monkeypatch.delenv(name, raising=False)
    shutil.copy(NCI60 / "samples.csv", tmp_path)
    pd.read_csv(NCI60 / "expression.csv.gz", nrows=400).to_csv("expression.csv.gz", index=False)
    write_series("GSE14520-GPL571_series_matrix.txt.gz", 100)
    write_series("GSE14520-GPL3921_series_matrix.txt.gz", 200)

    names = {}
    text = (ROOT / "docs" / f"{page}.md").read_text()
    for language, code in re.findall(r"(?s)```(\w+)\n(.*?)```", text):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            (tmp_path / "job.toml").write_text(code)
            run(["run", "job.toml", "--workers", "1"])
        else:
            for line in code.replace("\\\n", "").splitlines():
                run(shlex.split(line)[1:])
    assert (tmp_path / written).is_file()
