"""A user's folder, store and broker, driven through the command line as real processes."""

import json
import os
import re
import signal
import subprocess
import sys
from itertools import count

import pandas as pd
import psutil
import pytest

from panelforge.client import runs
from panelforge.scheduler.settings import Settings
from tests.servers import signal_tree, until
from tests.studies import ROOT, planted

PLUGIN = ROOT / "tests" / "plugin"
BROKEN = PLUGIN / "broken"


def flower_address(process):
    return until(lambda: re.search(r"Flower is at (\S+)", process.log.read_text()), "Flower")[1]


def tables(folder):
    """Every exported table and model, as bytes."""
    found = {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.glob("*/**/*")
        if path.suffix in (".csv", ".json") and path.is_file()
    }
    assert found, f"{folder} holds no tables"
    return found


class Site:
    def __init__(self, folder, store=None, broker=None, lease=30):
        self.folder, self.processes, self._numbers = folder, [], count()
        self.orders = folder / "orders"
        self.orders.mkdir(parents=True)
        (self.orders / "starts").touch()
        self.settings = Settings(store or str(folder / "store.sqlite"), broker, lease)
        self.variables = {
            **os.environ,
            **self.settings.variables(),
            "PYTHONPATH": str(PLUGIN),
            "DRILL_FOLDER": str(self.orders),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()
        for process in self.processes:
            print(f"--- {process.args[-4:]}\n{process.log.read_text()}")  # shown on failure

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                self.kill(process)

    def job(self, text="[drill]", study=None):
        """Write a job file and its data, and return its path."""
        study = study or planted(12, 30)
        name = f"job{next(self._numbers)}"
        matrix = pd.DataFrame(study.values.T, study.features, study.samples)
        matrix.rename_axis("feature").to_csv(self.folder / "matrix.csv")
        sheet = pd.DataFrame({"sample": study.samples, "label": study.labels})
        sheet.to_csv(self.folder / "samples.csv", index=False)
        data = '[data]\nmatrix = "matrix.csv"\nsamples = "samples.csv"\nlabel = "label"'
        path = self.folder / f"{name}.toml"
        path.write_text(f"{text}\n{data}\n")
        return path

    def start(self, *arguments, before=(), **variables):
        """Start a command; its output goes to the file `.log` of what is returned."""
        return self.spawn([*before, sys.executable, "-m", "panelforge", *arguments], **variables)

    def spawn(self, command, **variables):
        log = self.folder / f"{next(self._numbers)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=self.variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        return process

    def call(self, *arguments, expect=0, before=(), **variables):
        done = subprocess.run(
            [*before, sys.executable, "-m", "panelforge", *map(str, arguments)],
            cwd=self.folder,
            env=self.variables | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == expect, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def kill(self, process):
        signal_tree(process.pid, signal.SIGKILL)
        process.wait()

    def submit(self, text="[drill]", study=None, **options):
        """Record a job from this process, which spares the tests a start-up each."""
        from panelforge.formats.reader import read_study
        from panelforge.tasks.spec import read_job_file

        data, spec = read_job_file(self.job(text, study))
        return runs.submit(spec, read_study(data), self.settings, **options)

    def status(self, job_id):
        return runs.status(job_id, self.settings)

    def finish(self, job_id):
        """Wait for others to compute the job, and return its tables."""
        from panelforge.client.export.folder import export

        until(lambda: self.status(job_id).ended, f"job {job_id} to end")
        out = self.folder / f"out{next(self._numbers)}"
        export(runs.result(job_id, self.settings), out)
        return tables(out)

    def summary(self, out):
        return json.loads((self.folder / out / "summary.json").read_text())

    def order(self, *names):
        for name in names:
            (self.orders / name).touch()

    def lift(self, *names):
        for name in names:
            (self.orders / name).unlink()

    def starts(self, number):
        """The process ids that have begun this draw, in order."""
        rows = [line.split() for line in (self.orders / "starts").read_text().splitlines()]
        return [int(pid) for draw, pid in rows if int(draw) == number]

    def begun(self, number, times=1):
        """Wait until the draw has been begun so often, and return the latest process id."""
        until(lambda: len(self.starts(number)) >= times, f"draw {number} to start")
        return self.starts(number)[-1]


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def drill(monkeypatch):
    """Install the plug-in analysis in this process."""
    monkeypatch.syspath_prepend(PLUGIN)


@pytest.fixture
def site(tmp_path, drill):
    """With a SQLite store and no broker."""
    with Site(tmp_path / "site") as made:
        yield made


@pytest.fixture
def undisturbed(tmp_path, drill):
    """Gives the tables of a job run by one local worker, on a store of its own."""
    numbers = count()

    def compute(text="[drill]", study=None):
        calm = Site(tmp_path / f"calm{next(numbers)}")
        job_id = calm.submit(text, study)
        runs.wait(job_id, Settings(calm.settings.store, workers=1), progress=False)
        return calm.finish(job_id)

    return compute


@pytest.fixture
def cluster(tmp_path, drill, postgres, redis):
    """With PostgreSQL and Redis. The test starts the scheduler and workers that it wants."""
    with Site(tmp_path / "site", postgres.new_database(), redis.url) as made:
        yield made
