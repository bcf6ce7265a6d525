import csv
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from panelforge.client import runs
from panelforge.client.export.folder import check_folder, export
from panelforge.client.export.spreadsheet import write_csv
from panelforge.core.errors import InputError, PanelforgeError
from tests.studies import compute, planted


def written(tmp_path, *parts):
    write_csv(parts, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1", "-1\n=2"])
def test_formulas_are_disarmed_in_cells_and_headers(tmp_path, text):
    assert written(tmp_path, pd.DataFrame({text: [text]})) == [["'" + text]] * 2


@pytest.mark.parametrize("text", ["-1", "+1", "-", "-0.5", "ER+", 'a,"b"', "a\r\nb", "é", ""])
def test_other_text_is_kept(tmp_path, text):
    assert written(tmp_path, pd.DataFrame({"x": [text]})) == [["x"], [text]]


def test_numbers_are_exact_and_keep_their_type(tmp_path):
    frame = pd.DataFrame(
        {
            "f": [-1.0, 0.1 + 0.2, np.nan, -np.inf],
            "i": pd.array([-3, None, 2**62, 0], "Int64"),
            "b": [True, False, True, False],
        }
    )
    assert written(tmp_path, frame[:0], frame[:1], frame[1:]) == [
        ["f", "i", "b"],
        ["-1.0", "-3", "true"],
        ["0.30000000000000004", "", "false"],
        ["", str(2**62), "true"],
        ["-inf", "0", "false"],
    ]


@pytest.fixture
def results(drill):
    return compute(planted(), drill={})


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_exporting_again_changes_nothing(results, tmp_path):
    export(results, tmp_path)
    first = files(tmp_path)
    export(results, tmp_path)
    assert files(tmp_path) == first
    summary = json.loads(first["summary.json"])
    assert list(summary) == ["job", "name", "drill", "spec", "study", "environment", "files"]


def test_another_jobs_tables_and_users_files_are_moved_aside_not_lost(results, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    export(results, tmp_path)
    (tmp_path / "drill" / "totals.csv").write_text("my edits")
    before = files(tmp_path)
    export(replace(results, job="other", table_names=["drill/totals"]), tmp_path)
    after = files(tmp_path)
    assert "drill/draws.csv" not in after
    assert after["drill/totals.csv"].startswith(b"feature,score\n")
    assert after["notes.txt"] == b"mine"
    for name, content in before.items():
        assert content in (after.get(name), after.get(f"previous-1/{name}"))


def test_a_summary_cannot_name_files_outside_its_folder(results, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious").write_text("mine")
    listed = {"job": "x", "files": ["../precious", str(tmp_path / "precious")]}
    (tmp_path / "out" / "summary.json").write_text(json.dumps(listed))
    export(results, tmp_path / "out")
    assert (tmp_path / "precious").read_text() == "mine"


def test_an_export_that_fails_leaves_the_folder_as_it_was(results, tmp_path):
    export(results, tmp_path)
    before = files(tmp_path)
    with pytest.raises(KeyError):
        export(replace(results, read_parts={}.__getitem__), tmp_path)
    assert files(tmp_path) == before


def test_the_draft_of_a_killed_export_is_cleared_away(results, tmp_path):
    draft = tmp_path / ".panelforge-draft-x"
    draft.mkdir()
    (draft / "half.csv").touch()
    export(results, tmp_path)
    assert not draft.exists()


def test_a_file_is_no_folder_for_results(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        check_folder(tmp_path / "file" / "out")


def test_an_export_leaves_another_ones_live_draft_alone(results, tmp_path):
    def read_parts(name):
        if name == results.table_names[-1]:
            export(replace(results, job="other"), tmp_path / "out")
        return results.read_parts(name)

    export(replace(results, read_parts=read_parts), tmp_path / "out")
    export(results, tmp_path / "alone")
    assert files(tmp_path / "alone").items() <= files(tmp_path / "out").items()


def test_exports_publish_in_turn(results, tmp_path, monkeypatch):
    monkeypatch.setattr("panelforge.report.page.write_report", lambda results, folder: None)

    def export_as(job):
        documents = {f"drill/{number}": {"job": job} for number in range(40)}
        export(replace(results, job=job, table_names=[], documents=documents), tmp_path)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(export_as, "abcdef"))
    owners = []
    for folder in [tmp_path, *tmp_path.glob("previous-*")]:
        paths = [folder / "summary.json", *folder.glob("drill/*")]
        assert len(paths) == 41
        owners += {json.loads(path.read_text())["job"] for path in paths}
    assert sorted(owners) == list("abcdef")


def test_a_report_that_fails_half_way_costs_neither_the_tables_nor_a_good_report(
    results, tmp_path, monkeypatch
):
    def fail(results, folder):
        (folder / "report.html").write_text("<html>cut sh")
        raise OSError("No space left")

    export(results, tmp_path)
    before = files(tmp_path)
    monkeypatch.setattr("panelforge.report.page.write_report", fail)
    with pytest.raises(PanelforgeError, match="No space left"):
        export(results, tmp_path)
    assert files(tmp_path) == before
    with pytest.raises(PanelforgeError, match="The tables are in"):
        export(replace(results, job="other"), tmp_path)
    after = files(tmp_path)
    assert "report.html" not in after, "it describes another job"
    assert after["previous-1/report.html"] == before["report.html"]
    assert after["drill/totals.csv"] == before["drill/totals.csv"]


def test_a_job_deleted_during_its_export_is_named_and_nothing_is_published(site, tmp_path):
    job = site.submit()
    results = runs.wait(job, replace(site.settings, workers=1), progress=False)
    parts = results.read_parts("drill/draws")
    next(parts)
    runs.delete(job, site.settings)
    assert site.submit() == job
    with pytest.raises(InputError, match="has been deleted"):
        next(parts)
    with pytest.raises(InputError, match="has been deleted"):
        export(results, tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []
