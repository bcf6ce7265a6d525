"""What `inspect` finds in a study with planted faults, and in a sound one."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from panelforge.client.cli.main import app
from panelforge.formats import quality
from tests.studies import make_study


@pytest.fixture
def logs():
    random = np.random.default_rng(0)
    return random.normal(8, 2, 500) + random.normal(0, 0.4, (30, 500))


def test_planted_faults_are_named(logs):
    random = np.random.default_rng(1)
    assert quality.outliers(make_study(logs), logged=False) == []
    assert quality.duplicates(make_study(logs), logged=False) == []
    logs[3] += 3
    logs[5] = random.permutation(logs[5])
    logs[9], logs[11] = logs[7], logs[10] + random.normal(0, 0.02, 500)
    logs[12, :300] = np.nan
    calls = {"present calls (%)": ["9.9"] + ["10.0"] * 29}
    study = make_study(logs, sample_columns=calls)

    def named(lines):
        return [line.split(":")[0] for line in lines]

    assert named(quality.scan_faults(study)) == ["s3", "s0", "s12"]
    assert named(quality.outliers(study, logged=False)) == ["s5"]
    assert named(quality.duplicates(study, logged=False)) == ["s7 = s9", "s10 and s11"]


def test_the_command_shows_what_was_read(logs, tmp_path):
    table = pd.DataFrame(2**logs, [f"s{row}" for row in range(30)]).add_prefix("g")
    table.iloc[0, 0] = np.nan
    table.assign(kind=["a"] * 10 + ["b"] * 20, batch=[1] * 15 + [2] * 15).to_csv(tmp_path / "t.csv")
    result = CliRunner().invoke(app, ["inspect", str(tmp_path / "t.csv"), "--label", "kind"])
    assert result.exit_code == 0
    for fact in (
        "30 samples × 500 features",
        "raw intensities",
        "1 values",
        "b: 20 (positive)",
        "samples in rows",
        "not as measurements: batch",
        "Cramér's V 0.71",
    ):
        assert fact in result.stdout
