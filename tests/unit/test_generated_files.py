"""One spec defines the job file, the flags and the keywords."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import panelforge
from panelforge.client.cli import analysing
from panelforge.client.cli.main import app
from panelforge.tasks import registry
from panelforge.tasks.spec import JobSpec, read_job_file
from tests import generated


def test_the_keywords_and_the_reference_follow_the_spec():
    remedy = "run `python -m tests.generated`"
    assert generated.KEYWORDS.read_text() == generated.keywords(), remedy
    assert generated.REFERENCE.read_text() == generated.reference(), remedy


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs a command line up to its job, and gives the result with the specs that it built."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        built = []
        monkeypatch.setattr(analysing, "run_job", lambda *specs, **_: built.extend(specs[:2]))
        return CliRunner().invoke(app, line), *built

    return run


@pytest.mark.parametrize("analysis", registry.BUILT_IN)
def test_no_flags_is_an_empty_table(command, analysis):
    assert command(f"{analysis} m.csv")[2] == JobSpec.parse({analysis: {}})


def test_flags_build_what_the_job_file_does(command, tmp_path):
    (tmp_path / "job.toml").write_text("""
        seed = 7
        [data]
        matrix = "m.csv"
        positive = "1"
        classes = ["1", "a, b"]
        where = { site = ["A", "007"] }
        [preprocess]
        floor = -2.5
        standardize = false
        [validate]
        train_sizes = [10, 12]
        [[validate.pipelines]]
        sizes = [30]
        classifier = "LogisticRegression"
        parameters = { C = 0.5, solver = "saga" }
    """)
    _, data, spec = command(
        "validate m.csv --seed 7 --positive 1 --classes 1 --classes 'a, b' --where site=A "
        "--where site=007 --floor -2.5 --no-standardize --train-sizes 10,12 --sizes 30 "
        "--classifier LogisticRegression --parameters C=0.5 --parameters solver=saga"
    )
    assert (data, spec) == read_job_file(Path("job.toml"))


def test_features_are_listed_or_read_from_a_file(command, tmp_path):
    (tmp_path / "genes.txt").write_text("TP53\n7157\n")
    for given in ("genes.txt", "TP53,7157"):
        spec = command(f"search m.csv --include {given}")[2]
        assert spec.analyses["search"].include == ("TP53", "7157")


@pytest.mark.parametrize("flag", ["--permutations many", "--statistic z", "--where site"])
def test_a_bad_flag_is_bad_input(command, flag):
    (result,) = command(f"markers m.csv {flag}")
    assert result.exit_code == 2
    assert flag.split()[0][2:] in result.stderr


def test_init_shows_the_real_defaults_and_overwrites_nothing(command, tmp_path):
    (tmp_path / "jobs").mkdir()
    assert command("init jobs/a.toml --matrix m.csv --classes a,b")[0].exit_code == 0
    data, spec = read_job_file(path := tmp_path / "jobs" / "a.toml")
    assert (data.matrix.resolve(), data.classes) == (tmp_path / "m.csv", ("a", "b"))
    tables = tomllib.loads(re.sub(r"(?m)^# (\[\[.*|\w+ = [^.].*)$", r"\1", path.read_text()))
    del tables["data"]
    assert tables["markers"]["permutations"] == 10_000
    assert JobSpec.parse(tables) == JobSpec.parse(
        {name: {} for name in spec.analyses} | {"validate": {"pipelines": [{}]}}
    )
    assert command("init jobs/a.toml")[0].exit_code == 2


def test_importing_the_package_or_listing_the_commands_loads_nothing_heavy():
    code = "import sys, panelforge.client.cli; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert all(getattr(panelforge, name).__name__ == name for name in dir(panelforge))
