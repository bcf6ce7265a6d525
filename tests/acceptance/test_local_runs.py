"""`panelforge run` and the job commands with no servers, as real processes."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from panelforge.storage.ledger import MOST_ATTEMPTS
from tests.cluster import gone, tables
from tests.servers import until
from tests.studies import planted


def only_job(site):
    return json.loads(site.call("jobs", "--json").stdout)[0]["id"]


def test_a_job_from_submission_to_deletion(site):
    job = site.job()
    assert "7 shards" in site.call("run", job, "--dry-run").stdout
    assert "no jobs" in site.call("jobs").stderr
    assert not (site.folder / "store.sqlite").exists()

    job_id = site.call("submit", job).stdout.removesuffix("\n")
    assert "No live worker" in site.call("status", job_id[:5]).stdout
    site.call("cancel", job_id)
    assert "was cancelled" in site.call("wait", job_id, expect=1).stderr
    site.call("resume", job_id)
    assert "not done" in site.call("export", job_id, expect=1).stderr
    assert site.starts(0) == []

    done = site.call("wait", job_id, "--out", "a", "--workers", 1)
    assert "Made 6 draws." in done.stdout
    assert "Warning: This was only a drill." in done.stdout
    assert site.summary("a")["job"] == job_id
    assert site.summary("a")["environment"]["numpy"]
    assert site.summary("a")["environment"]["numba_target"]
    assert (site.folder / "a" / "report.html").exists()
    assert json.loads(site.call("status", job_id, "--json").stdout)["progress"] == 1

    site.call("run", job, "--out", "b")
    assert len(site.starts(0)) == 1
    site.call("run", job, "--out", "c", "--fresh", "--workers", 1)
    assert len(site.starts(0)) == 2
    assert tables(site.folder / "a") == tables(site.folder / "b") == tables(site.folder / "c")
    assert site.call("jobs").stdout.count(" done ") == 2

    site.call("delete", job_id)
    assert "no job" in site.call("status", job_id, expect=2).stderr
    assert site.status(site.summary("c")["job"]).state == "done"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_at_once_and_leaves_no_helper(site, undisturbed, stop):
    site.order("deaf-2", "deaf-3")
    command = ["run", site.job(), "--out", "out", "--workers", 2, "--lease-seconds", 3600]
    run = site.start(*command)
    pids = {site.begun(2), site.begun(3)}
    assert len(pids) == 2
    run.send_signal(stop)
    until(lambda: all(map(gone, pids)), "both workers to end")
    site.lift("deaf-2", "deaf-3")
    assert "resuming" in site.call(*command).stderr
    assert "Traceback" not in run.log.read_text()
    assert [len(site.starts(number)) for number in range(6)] == [1, 1, 2, 2, 1, 1]
    assert site.status(site.summary("out")["job"]).failures == []
    assert tables(site.folder / "out") == undisturbed()


def test_one_worker_starts_no_helper_and_stops_when_cancelled(site):
    site.order("hold-0")
    run = site.start("run", site.job(), "--workers", 1)
    until(lambda: "0 of 7 shards" in run.log.read_text(), "a line of progress")
    assert psutil.Process(run.pid).children() == []
    site.call("cancel", only_job(site))
    assert run.wait() == 1


def test_a_killed_helper_is_replaced(site, undisturbed):
    site.order("hold-0", "hold-1")
    run = site.start("run", site.job(), "--out", "out", "--workers", 2, "--lease-seconds", 3600)
    number = 0 if site.begun(0) != run.pid else 1
    os.kill(site.begun(number), signal.SIGKILL)
    site.begun(number, times=2)
    site.lift("hold-0", "hold-1")
    assert run.wait() == 0
    assert "SIGKILL" in site.status(site.summary("out")["job"]).failures[0]["cause"]
    assert tables(site.folder / "out") == undisturbed()


def test_a_shard_that_never_returns_is_given_up_at_its_deadline(site, undisturbed):
    site.order("hang-0")
    job = site.job("[drill]\nestimate = 0")
    options = ["--out", "out", "--workers", 1, "--lease-seconds", 3]
    run = site.start("run", job, *options, PANELFORGE_DEADLINE_SECONDS="3")
    site.begun(0, times=2)
    site.lift("hang-0")
    assert run.wait() == 0
    assert "deadline" in site.call("status", site.summary("out")["job"]).stdout
    assert tables(site.folder / "out") == undisturbed("[drill]\nestimate = 0")


def test_exhausted_memory_fails_the_job_and_running_it_again_keeps_finished_work(site, undisturbed):
    site.order("memory-3")
    command = ["run", site.job(), "--workers", 1]
    assert "out of memory" in site.call(*command, expect=1).stderr
    assert len(site.starts(3)) == MOST_ATTEMPTS
    site.lift("memory-3")
    site.call(*command)
    assert tables(site.folder / "results") == undisturbed()
    assert len(site.starts(0)) == 1


def test_bad_input_found_by_a_shard_fails_at_once(site):
    site.order("refuse-1")
    assert "cannot be drilled" in site.call("run", site.job(), "--workers", 1, expect=2).stderr
    assert len(site.starts(1)) == 1


def test_a_full_disk_gives_a_clear_error_and_leaves_the_store_intact(site, undisturbed):
    text = "[drill]\nrows = 30000"
    command = ["run", site.job(text), "--out", "out", "--workers", 1]
    quota = ["bash", "-c", 'ulimit -f 4000 && exec "$@"', "bash"]
    assert "is full" in site.call(*command, before=quota, expect=1).stderr
    with closing(sqlite3.connect(site.folder / "store.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    site.call(*command)
    assert len(site.starts(0)) == 1
    assert tables(site.folder / "out") == undisturbed(text)


def test_a_script_needs_no_main_guard_and_gets_its_threads_back(site):
    script = site.folder / "random.py"  # a name that would shadow the library in a helper
    script.write_text("raise SystemExit('shadowed')")
    code = """
import sys, pathlib, threadpoolctl
from panelforge.client import runs
from panelforge.formats.reader import read_study
from panelforge.scheduler.settings import Settings
from panelforge.tasks.spec import read_job_file
data, spec = read_job_file(pathlib.Path(sys.argv[1]))
study = read_study(data)
threadpoolctl.threadpool_limits(2)
results = runs.run(spec, study, Settings.load(workers=2))
print("threads", results.summaries["drill"]["threads"], threadpoolctl.threadpool_info()[0]["num_threads"])
"""  # noqa: E501
    site.order("hold-0", "hold-1")
    run = site.spawn([sys.executable, "-P", "-c", code, site.job()], OPENBLAS_NUM_THREADS="2")
    assert site.begun(0) != site.begun(1)
    site.lift("hold-0", "hold-1")
    assert run.wait() == 0
    assert "threads 1 2" in run.log.read_text()


def test_help_and_status_load_no_numeric_library(site):
    for command in (["--help"], ["status", site.submit()]):
        imports = site.call(*command, PYTHONPROFILEIMPORTTIME="1").stderr
        loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "typer" in loaded
        assert not loaded & {"numpy", "pandas", "numba", "celery", "alembic"}


def test_a_name_is_shown_and_is_no_part_of_the_jobs_identity(site):
    job_id = site.call("submit", site.job()).stdout.strip()
    assert site.status(job_id).name == "matrix"
    named = site.job('name = "colon\\nrelapse"\n[drill]')
    assert site.call("submit", named).stdout.strip() == job_id
    assert site.submit() == job_id
    assert "colon relapse" in site.call("jobs").stdout
    site.call("run", named, "--name", "复发", "--workers", 1)
    assert "复发" in site.call("status", job_id).stdout
    assert site.summary("results")["name"] == "复发"
    assert "name" not in site.summary("results")["spec"]


def test_no_terminal_or_file_name_costs_the_export(site):
    study = planted(12, 30)
    site.job(study=replace(study, labels=["复发", "无"] * 6))
    matrix = (site.folder / "matrix.csv").rename(site.folder / os.fsdecode(b"caf\xe9.csv"))
    command = ["markers", matrix, "--samples", "samples.csv", "--label", "label", "--workers", 1]
    piped = ["bash", "-c", 'set -o pipefail; "$@" 2>&1 | true', "bash"]
    site.call(*command, "--permutations", 100, "--out", "a", before=piped)
    job = site.summary("a")
    assert (job["name"], "caf?.csv" in job["study"]["sources"]) == ("caf?", True)
    out = site.folder / os.fsdecode(b"r\xe9sultats")
    site.call("export", job["job"], "--out", out, PYTHONIOENCODING="ascii")
    assert tables(out) == tables(site.folder / "a")
    assert "复发" in (out / "report.html").read_text()


def test_runs_in_two_pid_namespaces_do_not_take_each_others_shards(site, undisturbed):
    apart = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if not shutil.which("unshare") or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("this host allows no PID namespaces")
    job = site.submit()
    site.order("hold-0", "hold-1")
    waits = [site.start("wait", job, "--workers", 1)]
    site.begun(0)
    waits.append(site.start("wait", job, "--workers", 1, before=apart))
    site.begun(1)
    until(lambda: all("of 7 shards" in wait.log.read_text() for wait in waits), "both to look")
    site.lift("hold-0", "hold-1")
    assert [wait.wait() for wait in waits] == [0, 0]
    assert [len(site.starts(number)) for number in range(6)] == [1] * 6
    assert tables(site.folder / "results") == undisturbed()


def test_an_earlier_releases_job_is_not_promised_but_can_be_run_again(
    site, undisturbed, monkeypatch
):
    with monkeypatch.context() as earlier:
        for module in ("scheduler.planning", "tasks.job"):
            earlier.setattr(f"panelforge.{module}.NUMERICS_VERSION", 0)
        old = site.submit(name="old")
    shown = site.call("status", old).stdout
    assert f"panelforge rerun {old}" in shown
    assert "wait" not in shown
    for command in ("wait", "resume", "export"):
        assert f"panelforge rerun {old}" in site.call(command, old, expect=2).stderr
    (site.folder / "matrix.csv").unlink()
    site.call("rerun", old, "--workers", 1)
    assert tables(site.folder / "results") == undisturbed()
    assert site.summary("results")["name"] == "old"
    assert site.status(old).state == "cancelled"


def test_a_helper_that_starts_early_shares_a_short_job_and_never_outlives_the_command(site):
    def helpers():
        found = psutil.process_iter(["cmdline", "cwd"])
        here = [own.info["cmdline"] for own in found if own.info["cwd"] == str(site.folder)]
        return [words for words in here if "panelforge.worker.helper" in (words or ())]

    job = site.job("[drill]\nestimate = 0.01", planted(12, 2000))
    site.order("hold-0", "hold-1")
    run = site.start("run", job, "--workers", 2)
    site.begun(0)
    site.begun(1)
    assert len(helpers()) == 1
    site.lift("hold-0", "hold-1")
    assert run.wait() == 0
    assert not helpers()

    (site.folder / "samples.csv").write_text("sample,label\nnobody,a\n")
    site.call("run", job, "--workers", 2, expect=2)
    assert not helpers()
