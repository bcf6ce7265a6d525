"""Fetching public studies, from a local stand-in for OpenML."""

import hashlib
import json
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest
from typer.testing import CliRunner

from panelforge.client.cli.main import app
from panelforge.formats import datasets
from tests.tables import CLASSES, GENES, VALUES, Files

ARFF = (
    "@relation toy\n"
    + "".join(f"@attribute {gene} numeric\n" for gene in GENES)
    + "@attribute kind {tumour,normal}\n@data\n"
    + "".join(f"{','.join(map(str, row))},{c}\n" for row, c in zip(VALUES, CLASSES, strict=True))
)


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Publishes a study, and returns what `panelforge datasets ...` does."""
    served = Files(tmp_path / "served")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setitem(datasets.DATASETS, "toy", datasets.Dataset(7, 8, 20, "Invented", 6))
    handler = partial(SimpleHTTPRequestHandler, directory=served.folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"

        def run(*names, content=ARFF, promised=None):
            checksum = hashlib.md5((promised or content).encode()).hexdigest()
            entry = {"url": f"{address}/toy.arff", "md5_checksum": checksum}
            served.write("toy.arff", content)
            served.write("api/v1/json/data/7", json.dumps({"data_set_description": entry}))
            places = ["--server", address, "--cache", str(tmp_path / "cache")]
            return CliRunner().invoke(app, ["datasets", *names, *places])

        yield run
        server.shutdown()


def test_a_study_is_fetched_once(fetch, tmp_path):
    folder = tmp_path / "cache" / "toy"
    assert str(folder) not in fetch().stdout
    assert fetch("toy").stdout.strip() == str(folder)
    study = Files(tmp_path).read(folder / "expression.csv.gz", folder / "samples.csv")
    np.testing.assert_array_equal(study.values, VALUES)
    assert (study.labels, study.sample_columns["split"]) == (CLASSES, ["train"] * 6 + ["test"] * 2)
    assert fetch("toy", content="no longer served").exit_code == 0
    assert str(folder) in fetch().stdout


def test_a_wrong_download_is_not_kept(fetch, tmp_path):
    short = ARFF[: ARFF.rindex("\n", 0, -1)]
    assert "should have 8 samples" in fetch("toy", content=short).stderr
    assert "checksum" in fetch("toy", content=short, promised=ARFF).stderr
    absent = fetch("gcm")
    assert (absent.exit_code, "Could not fetch gcm" in absent.stderr) == (1, True)
    assert not list((tmp_path / "cache").glob("*/*"))
    assert "Did you mean 'golub'" in fetch("gollub").stderr
