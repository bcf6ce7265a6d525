"""Compute a claimed shard and commit it: the one path of local workers and of Celery's."""

import logging
import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

from panelforge.core.errors import InputError
from panelforge.core.shards import Progress
from panelforge.formats.study import Study
from panelforge.scheduler.settings import Settings
from panelforge.storage import jobs, ledger
from panelforge.storage.database import Store, StoreError, patiently
from panelforge.storage.ledger import Claim
from panelforge.storage.partials import read_arrays
from panelforge.storage.results import record_environment
from panelforge.storage.studies import StudyCopy, cache_folder
from panelforge.tasks.job import Job
from panelforge.tasks.spec import JobSpec
from panelforge.worker.environment import describe_environment
from panelforge.worker.lease import Interrupted, Lease
from panelforge.worker.processes import process_name

log = logging.getLogger("panelforge")

_JOBS_KEPT = 2
_OVERDUE_STATUS = 124  # as timeout(1) has it
_LONGEST_IDLE_PAUSE = 0.05
_WORTH_TRIMMING_SECONDS = 0.2


@dataclass(frozen=True)
class Ending:
    """How an attempt at a shard ended, with a few words for people."""

    kind: Literal["done", "failed", "dropped"]
    text: str


@dataclass(frozen=True)
class _Loaded:
    job: Job
    copy: StudyCopy | None

    def intact(self) -> bool:
        return self.copy is None or self.copy.intact()


class Runner:
    """One core's worker. It keeps the latest jobs loaded, with what their analyses cache."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        *,
        study: Study | None = None,
        abandon: Callable[[], None] = lambda: os._exit(_OVERDUE_STATUS),
    ) -> None:
        """`abandon` rids the worker of a shard that is past its deadline and may never return.
        `study` spares fetching one that this process already holds."""
        self.store, self.settings = store, settings
        self.name = process_name()
        self.stop = threading.Event()
        self.found_nothing = threading.Event()
        self.claim: Claim | None = None
        self._study, self._abandon = study, abandon
        self._loaded: dict[int, _Loaded] = {}

    def work_on(self, job_id: str) -> None:
        """Take the job's shards in plan order until `stop` is set."""
        lease, pause = self.settings.lease_seconds, 0.0
        longest = _LONGEST_IDLE_PAUSE * max(
            1, self.settings.slots() / 8
        )  # spares SQLite's one lock
        with suppress(Interrupted):
            while not self.stop.wait(pause):
                claim = patiently(
                    lambda: ledger.claim_next(self.store, job_id, self.name, lease), self._check
                )
                if claim:
                    self.execute(claim)
                else:
                    self.found_nothing.set()
                pause = 0.0 if claim else min(2 * pause + 0.005, longest)

    def execute(self, claim: Claim, report: Progress = lambda text: None) -> Ending:
        """Run the shard to its commit or its failure, and say which."""
        self.claim = claim
        with Lease(self.store, claim, self.settings, self._abandon) as lease:

            def progress(text: str) -> None:
                self._check(lease)
                lease.progress = text
                report(text)

            try:
                return self._compute(claim, lease, progress)
            except Exception as error:
                return self._fail(claim, error)
            except BaseException as error:  # a shutdown arrives as SystemExit
                with suppress(StoreError):
                    ledger.hand_back(self.store, claim)
                if not isinstance(error, Interrupted):
                    raise
                return Ending("dropped", "handed back: the job or this worker was stopped")
            finally:
                self.claim = None

    def _compute(self, claim: Claim, lease: Lease, progress: Progress) -> Ending:
        def check() -> None:
            self._check(lease)

        loaded = patiently(lambda: self._load(claim), check)
        inputs = patiently(lambda: read_arrays(self.store, claim.needs), check)
        check()
        started = time.monotonic()
        output = loaded.job.compute(claim.step, claim.params, inputs, progress)
        seconds = time.monotonic() - started
        if seconds > _WORTH_TRIMMING_SECONDS:
            pa.system_memory_pool().release_unused()  # freed blocks would pile up in the heap
        if not loaded.intact():
            raise Interrupted
        if patiently(lambda: ledger.commit(self.store, claim, output, seconds), check):
            return Ending("done", f"done in {seconds:.1f} s")
        log.warning("Dropped the result of %s: its lease was lost.", claim.key)
        return Ending("dropped", "dropped: the lease was lost")

    def _fail(self, claim: Claim, error: Exception) -> Ending:
        loaded = self._loaded.pop(_serial(claim), None)  # its caches may be half made
        if loaded and not loaded.intact():
            patiently(lambda: ledger.hand_back(self.store, claim), self._check)
            return Ending("dropped", "handed back: the copy of the study was damaged")
        bad_input = isinstance(error, InputError)
        final = bad_input or isinstance(error, StoreError)
        if final:
            cause = str(error)
        else:
            kind = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{kind}: {error} (at {Path(place.filename).name}:{place.lineno})"
            log.info("%s of job %s failed.", claim.key, claim.job_id, exc_info=error)
        patiently(
            lambda: ledger.fail(self.store, claim, cause, final=final, bad_input=bad_input),
            self._check,
        )
        return Ending("failed", cause)

    def _load(self, claim: Claim) -> _Loaded:
        # By serial number, since a job that is deleted and submitted again keeps its id.
        loaded = self._loaded.pop(_serial(claim), None)
        if loaded is None or not loaded.intact():
            while len(self._loaded) >= _JOBS_KEPT:
                del self._loaded[next(iter(self._loaded))]
            spec, digest, *_ = jobs.definition(self.store, claim.job_id)
            study, copy = self._study, None
            if study is None or study.digest != digest:
                copy = StudyCopy(self.store, digest, cache_folder(self.store, self.settings.cache))
                study = copy.study
            loaded = _Loaded(Job(JobSpec.parse(spec), study), copy)
            record_environment(self.store, claim.job_id, describe_environment())
        self._loaded[_serial(claim)] = loaded
        return loaded

    def _check(self, lease: Lease | None = None) -> None:
        if self.stop.is_set() or (lease and lease.lost):
            raise Interrupted


def _serial(claim: Claim) -> int:
    return claim.id // jobs.SHARD_IDS_PER_JOB
