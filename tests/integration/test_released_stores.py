"""What users stored with release 0.1.0 opens whole. See tests/released/stores/make.py."""

import json
import lzma
import re
from dataclasses import asdict
from zipfile import ZipFile

import psycopg
import pytest
from sqlalchemy import make_url

from panelforge.client import runs
from panelforge.client.export.folder import export
from panelforge.scheduler.settings import Settings
from tests.studies import ROOT

STORES = ROOT / "tests" / "released" / "stores"
with ZipFile(STORES / "exports.zip") as archive:
    EXPORTS = {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def settings(store_url, tmp_path):
    if store_url.startswith("sqlite"):
        packed = (STORES / "store.sqlite.xz").read_bytes()
        (tmp_path / "store.sqlite").write_bytes(lzma.decompress(packed))
    else:
        dump = lzma.decompress((STORES / "postgresql.sql.xz").read_bytes()).decode()
        with psycopg.connect(store_url) as connection:
            connection.execute(re.sub(r"(?m)^\\(un)?restrict .*", "", dump))  # only psql's
    return Settings(store_url, cache=tmp_path / "cache", workers=1)


def test_every_job_is_listed_as_the_release_listed_it(settings):
    released = json.loads(EXPORTS[f"jobs-{make_url(settings.store).get_backend_name()}.json"])
    found = [asdict(job) for job in runs.statuses(settings)]
    assert [job["state"] for job in found] == ["done"] * 4 + ["running"]
    for job, before in zip(found, released, strict=True):
        del before["stalled"]  # advice, which depends on the release
        assert {key: job[key] for key in before} == before
        assert job["name"] == "sheet.csv, colon study.csv"


def test_every_table_and_document_is_exported_as_the_release_exported_it(settings, tmp_path):
    for analysis in ("markers", "validate", "search", "cluster"):
        out = tmp_path / analysis
        before = json.loads(EXPORTS[f"{analysis}/summary.json"])
        results = runs.result(before["job"], settings)
        assert results.numerics == 1
        export(results, out)
        summary = json.loads((out / "summary.json").read_bytes())
        kept = [name for name in before.pop("files") if name.endswith((".csv", ".json"))]
        assert kept
        assert {key: summary[key] for key in before} == before
        for name in kept:
            assert (out / name).read_bytes() == EXPORTS[f"{analysis}/{name}"], name
        assert (out / "report.html").stat().st_size


def test_every_finished_job_can_be_recorded_again(settings):
    for old in runs.statuses(settings)[:4]:
        assert runs.status(runs.rerun(old.id, settings), settings).analyses == old.analyses


def test_the_unfinished_job_runs_again_from_its_stored_spec_and_study(settings):
    old = runs.statuses(settings)[-1]
    results = runs.wait(runs.rerun(old.id, settings), settings, progress=False)
    assert list(results.summaries) == ["markers", "validate"]
    assert (results.spec["seed"], results.spec["markers"]["permutations"]) == (2, 300)
    assert results.study["classes"] == {"free": 10, "récidive": 10}
    assert results.name == old.name
    best = results.table("markers/markers").nsmallest(4, "p")
    assert set(best["feature"]) == {"g0", "g1", "g2", "g3"}
    assert all(job.ended for job in runs.statuses(settings))
