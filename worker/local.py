"""Run one job with no servers: on a thread of the calling process, and on helper processes.

The caller's own thread only supervises, so Ctrl-C is prompt even during a long kernel.
"""

import threading
import time
from contextlib import suppress
from dataclasses import replace

from panelforge.formats.study import Study
from panelforge.scheduler.recovery import LeaseWatch
from panelforge.scheduler.settings import Settings
from panelforge.storage import jobs, ledger, liveness, queueing
from panelforge.storage.database import Store, StoreError, StoreUnavailableError
from panelforge.tasks.spec import JobSpec
from panelforge.worker.helper import Helper
from panelforge.worker.processes import describe_exit, has_died, process_name
from panelforge.worker.runner import Runner

# A helper takes about this long to start, so a shorter job is quicker without any.
_HELPER_START_SECONDS = 1.5
_UPKEEP_SECONDS = 0.9
_LOOK_SECONDS = 0.5


class LocalPool:
    """Use as a context manager, and call `tend` until the job has ended."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        job_id: str,
        study: Study | None,
        early: Helper | None = None,
    ) -> None:
        """`early` is a helper that was started ahead of the job, and that the caller ends."""
        self._early = early
        self._store, self._job_id, self._study = store, job_id, study
        self._job = jobs.definition(store, job_id)
        self._helpers: dict[str, Helper] = {}
        self._slots = settings.slots(8 * self._job.study["samples"] * self._job.study["features"])
        self._settings = replace(settings, workers=self._slots)
        self._most_helpers = self._slots - 1
        self._leases = LeaseWatch(store, settings.lease_seconds)
        self._started = time.monotonic()
        self._next_upkeep = 0.0
        self._error: BaseException | None = None

    def __enter__(self) -> "LocalPool":
        self._take_over_from_the_dead()
        self._start_thread()
        return self

    def __exit__(self, *error: object) -> None:
        self._runner.stop.set()
        held = self._runner.claim
        for helper in self._helpers.values():
            helper.end()
        with suppress(StoreError):
            for claim in liveness.claims(self._store, self._job_id):
                if claim.worker in self._helpers or claim == held:
                    ledger.hand_back(self._store, claim)
        self._thread.join(1)

    def tend(self) -> None:
        """Keep the pool up, then wait a moment, or less if the job may have ended."""
        if time.monotonic() >= self._next_upkeep:
            self._next_upkeep = time.monotonic() + _UPKEEP_SECONDS
            self._keep_up()
        self._runner.found_nothing.wait(_LOOK_SECONDS)
        self._runner.found_nothing.clear()
        if self._error:
            raise self._error

    def _keep_up(self) -> None:
        with suppress(StoreUnavailableError):
            for claim in self._leases.expire():
                if claim.worker in self._helpers:
                    self._helpers[claim.worker].kill()
            self._bury_helpers()
            self._take_over_from_the_dead()
            self._hire_helpers()

    def _start_thread(self) -> None:
        runner = Runner(self._store, self._settings, study=self._study, abandon=self._abandon)

        def work() -> None:
            try:
                runner.work_on(self._job_id)
            except BaseException as error:
                self._error = error

        self._runner = runner
        self._thread = threading.Thread(target=work, name="panelforge worker", daemon=True)
        self._thread.start()

    def _abandon(self) -> None:
        """A thread cannot be killed, so a stuck one is left behind."""
        if not self._runner.stop.is_set():
            self._runner.stop.set()
            self._start_thread()

    def _take_over_from_the_dead(self) -> None:
        """An earlier run that was killed is no fault of its shards, and needs no waiting for."""
        for claim in liveness.claims(self._store, self._job_id):
            if claim.worker not in self._helpers and has_died(claim.worker):
                ledger.hand_back(self._store, claim)
        queueing.unqueue(self._store, queueing.long_queued(self._store, [self._job_id]))

    def _bury_helpers(self) -> None:
        for name, helper in list(self._helpers.items()):
            if helper.poll() is None:
                continue
            helper.end()
            held = [item for item in liveness.claims(self._store) if item.worker == name]
            for claim in held:
                ledger.fail(self._store, claim, describe_exit(helper.returncode))
            if helper.returncode == 1 and not held:
                self._most_helpers -= 1  # it could not start, and neither would the next
            del self._helpers[name]

    def _hire_helpers(self) -> None:
        elapsed = time.monotonic() - self._started
        wanted = self._most_helpers - len(self._helpers)
        if max(self._job.estimate_left, elapsed) < _HELPER_START_SECONDS:
            wanted = min(wanted, self._early is not None)
        if wanted <= 0:
            return
        with self._store.read() as connection:
            open_jobs = queueing.open_jobs(connection, self._slots)
        shards = sum(job.ready + job.running for job in open_jobs if job.id == self._job_id)
        for _ in range(min(wanted, shards - 1 - len(self._helpers))):
            helper = self._early or Helper(self._settings, JobSpec.parse(self._job.spec).targets)
            helper.assign(self._job_id)
            self._helpers[process_name(helper.pid)], self._early = helper, None
