"""Run the examples of the manual's pages, in order, as a reader would."""

import csv
import gzip
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from panelforge.client.cli.main import app
from tests import arrays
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


def write_cohorts():
    """An invented study in each form that the worked examples name, and two later cohorts."""
    random = np.random.default_rng(0)
    genes = pd.Index([f"GENE{number}" for number in range(150)], name="gene")
    levels = random.normal(8, 1.5, (150, 1))

    def cohort(prefix, size, sheet):
        samples, sick = [f"{prefix}{number}" for number in range(size)], np.arange(size) % 2
        values = levels + random.normal(0, 0.5, (150, size))
        values[:10] += 1.5 * sick
        columns = {
            "sample": samples,
            "class": np.where(sick, "cancer", "control"),
            "months": random.exponential(np.where(sick, 20, 80)).round(1),
            "relapse": random.choice(["yes", "no"], size, p=[0.7, 0.3]),
            "age": random.integers(40, 80, size),
            "stage": random.choice(["I", "II", "III"], size),
        }
        pd.DataFrame(columns).to_csv(sheet, index=False)
        return pd.DataFrame(values, genes, samples)

    logs = cohort("S", 50, "sheet.csv")
    logs.to_csv("matrix.csv")
    cohort("N", 6, "new_sheet.csv").to_csv("new.csv")
    other = cohort("V", 20, "cohort2_sheet.csv") + random.normal(1, 1, (150, 1))
    other.iloc[:-10].to_csv("cohort2.csv")
    (2 ** (logs - 3)).apply(random.poisson).to_csv("counts.csv")
    proteins = (2 ** (logs + 15)).round().where(logs > 5.5, 0).add_prefix("LFQ intensity ")
    proteins.rename_axis("Protein IDs").to_csv("proteinGroups.txt", sep="\t")


def write_platforms():
    """The formats page's CEL files, and its arrays named by probe beside counts named by gene."""
    Path("cel").mkdir()
    Path("HG-U133A.CDF").write_bytes(arrays.binary_cdf())
    sheet = pd.read_csv("samples.csv").query("label in ['COLON', 'RENAL']")
    for sample, scan in zip(sheet["sample"], arrays.scans(len(sheet)), strict=True):
        Path("cel", f"{sample}.CEL").write_bytes(arrays.binary_cel(scan, "HG-U133A"))
    shutil.make_archive("GSE1234_RAW", "tar", "cel")

    logs = pd.read_csv("matrix.csv", index_col=0)
    probes = pd.Index([f"{number}_at" for number in range(len(logs))], name="ID")
    logs.set_axis(probes).to_csv("arrays.csv")
    pd.DataFrame({"Gene Symbol": logs.index}, probes).to_csv("gpl96.csv")
    (2 ** pd.read_csv("cohort2.csv", index_col=0)).round().to_csv("rnaseq.csv")
    shutil.copy("sheet.csv", "arrays_sheet.csv")
    shutil.copy("cohort2_sheet.csv", "rnaseq_sheet.csv")


def run(arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    ("page", "written"),
    [
        ("README", "proteins/report.html"),
        ("docs/quickstart", "calls.measures.json"),
        ("docs/questions", "relapse.measures.json"),
        ("docs/formats", "results/validate/cohorts.csv"),
        ("docs/job-file", "colon-renal/report.html"),
        ("docs/python", "figure.pdf"),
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
    write_cohorts()
    write_platforms()

    names = {}
    text = (ROOT / f"{page}.md").read_text()
    for language, code in re.findall(r"(?s)```(\w+)\n(.*?)```", text):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            (tmp_path / "job.toml").write_text(code)
            run(["run", "job.toml", "--workers", "1"])
        else:
            for line in code.replace("\\\n", "").splitlines():
                if words := shlex.split(line, comments=True):
                    run(words[1:])
    assert (tmp_path / written).is_file()
