"""Submit, watch and collect jobs: what the commands and the Python API share.

Each function imports what it needs, so that `status` does not load the numeric libraries.
A job may be named by its id or by the start of it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from panelforge.client.terminal import note
from panelforge.core.errors import InputError, PanelforgeError
from panelforge.scheduler.settings import Settings, without_celery_variables
from panelforge.worker.threads import one_thread

if TYPE_CHECKING:
    from panelforge.core.results import JobResults
    from panelforge.core.shards import Document
    from panelforge.formats.study import Study
    from panelforge.storage.database import Store
    from panelforge.storage.status import JobStatus
    from panelforge.tasks.spec import JobSpec
    from panelforge.worker.helper import Helper

_BROKER_SECONDS = 5
_SIZEABLE_BYTES = 250_000


class WaitTimeoutError(PanelforgeError, TimeoutError):
    """The job had not ended in the time allowed. It stays open."""


@dataclass(frozen=True)
class Cost:
    shards: int
    core_seconds: float


def run(
    spec: JobSpec,
    study: Study,
    settings: Settings,
    *,
    matrix: Path | None = None,
    fresh: bool = False,
    queue: str | None = None,
    priority: int | None = None,
    progress: bool = True,
    helper: Helper | None = None,
) -> JobResults:
    """Compute the job, resume it, or return its stored results, whichever it needs."""
    job_id = submit(
        spec, study, settings, matrix=matrix, fresh=fresh, queue=queue, priority=priority
    )
    return wait(job_id, settings, progress=progress, study=study, helper=helper)


@contextmanager
def early_helper(spec: JobSpec, matrix: Path, settings: Settings) -> Iterator[Helper | None]:
    """For `run`: a local helper that loads its libraries while a sizeable study is being read."""
    from panelforge.worker.helper import Helper

    sizeable = matrix.is_file() and matrix.stat().st_size >= _SIZEABLE_BYTES
    if settings.broker or not sizeable or settings.slots() == 1:
        yield None
        return
    helper = Helper(settings, spec.targets)
    try:
        yield helper
    finally:
        helper.end()


def submit(
    spec: JobSpec,
    study: Study,
    settings: Settings,
    *,
    name: str | None = None,
    matrix: Path | None = None,
    fresh: bool = False,
    queue: str | None = None,
    priority: int | None = None,
) -> str:
    """Only record the job, and return its id. A job that is already there is reopened.

    `name` overrides the spec's. With neither, the job is named after `matrix`, the study's file.
    """
    from panelforge.scheduler.planning import enter
    from panelforge.storage.database import Store
    from panelforge.tasks.job import Job

    _release_memory()
    with one_thread():
        job = Job.resolve(spec, study)
        store, name = Store(settings.store), name or spec.name
        return enter(
            store, job, name=name, matrix=matrix, fresh=fresh, queue=queue, priority=priority
        )


def estimate(spec: JobSpec, study: Study) -> Cost:
    """Check and plan the job without touching a store. The seconds are for this host's cores."""
    from panelforge.scheduler.pace import slowness
    from panelforge.scheduler.planning import plan
    from panelforge.tasks.job import Job

    with one_thread():
        shards, pace = plan(Job.resolve(spec, study)), slowness()
    return Cost(len(shards), pace * sum(shard.seconds for shard in shards))


def wait(
    job_id: str,
    settings: Settings,
    *,
    progress: bool = True,
    timeout: float | None = None,
    study: Study | None = None,
    helper: Helper | None = None,
) -> JobResults:
    """See the job to its end: on local workers, or with a broker by scheduling for the cluster.

    `study`, if the caller holds the job's, spares reading it back from the store.
    """
    from panelforge.storage.status import job_status

    store, job_id = _locate(job_id, settings)
    state = job_status(store, job_id)
    if state.other_release and not (settings.broker and state.workers):
        raise InputError(_why_not_here(state))
    if progress:
        note(_opening(state))
    if not state.ended:
        state = _drive(store, state, settings, study, helper, progress, timeout)
        _release_memory()
    return _collect(store, state)


def result(job_id: str, settings: Settings) -> JobResults:
    """The results of a job that is done. Computes nothing."""
    from panelforge.storage.status import job_status

    store, job_id = _locate(job_id, settings)
    return _collect(store, job_status(store, job_id))


def status(job_id: str, settings: Settings) -> JobStatus:
    from panelforge.storage.status import job_status

    return job_status(*_locate(job_id, settings))


def statuses(settings: Settings) -> list[JobStatus]:
    """Every job in the store, oldest first."""
    from panelforge.storage.database import NoStoreError, Store
    from panelforge.storage.status import all_statuses

    try:
        return all_statuses(Store(settings.store, create=False))
    except NoStoreError:
        return []


def cancel(job_id: str, settings: Settings) -> JobStatus:
    from panelforge.storage import jobs

    jobs.cancel(*_locate(job_id, settings))
    return status(job_id, settings)


def resume(job_id: str, settings: Settings) -> JobStatus:
    """Reopen a failed or cancelled job; its finished shards are kept."""
    from panelforge.storage import jobs

    if (state := status(job_id, settings)).other_release and not state.workers:
        raise InputError(_why_not_here(state))
    jobs.resume(*_locate(job_id, settings))
    return status(job_id, settings)


def rerun(job_id: str, settings: Settings) -> str:
    """Record a job for this release from another's stored spec and study, and return its id.

    If the other is open it is cancelled. Nothing of it is deleted.
    """
    from panelforge.storage import jobs
    from panelforge.storage.studies import StudyCopy, cache_folder
    from panelforge.tasks.spec import JobSpec

    store, job_id = _locate(job_id, settings)
    old, stored = status(job_id, settings), jobs.definition(store, job_id)
    spec = JobSpec.parse(_upgraded(stored.spec) if stored.numerics == 1 else stored.spec)
    study = StudyCopy(store, stored.study_digest, cache_folder(store, settings.cache)).study
    new = submit(spec, study, settings, name=old.name, queue=old.queue, priority=old.priority)
    if new != job_id:
        jobs.cancel(store, job_id)
    return new


def delete(job_id: str, settings: Settings) -> str:
    """Remove a job and its results from the store, and return its whole id."""
    from panelforge.storage import jobs
    from panelforge.storage.database import patiently
    from panelforge.storage.studies import cache_folder, prune_copies

    store, job_id = _locate(job_id, settings)
    jobs.cancel(store, job_id)
    patiently(lambda: jobs.delete(store, job_id))
    prune_copies(store, cache_folder(store, settings.cache))
    return job_id


def _locate(job_id: str, settings: Settings) -> tuple[Store, str]:
    from panelforge.storage import jobs
    from panelforge.storage.database import Store

    store = Store(settings.store, create=False)
    return store, jobs.find(store, job_id)


def _upgraded(spec: Document) -> Document:
    """Release 0.1.0 spelt out nsc's defaults in every pipeline, even where nothing reads them."""
    if "validate" not in spec:
        return spec
    defaults = (("inner_folds", 5), ("inner_repeats", 2))
    pipelines = [
        dict(setting for setting in pipeline.items() if setting not in defaults)
        for pipeline in spec["validate"]["pipelines"]
    ]
    return spec | {"validate": spec["validate"] | {"pipelines": pipelines}}


def _release_memory() -> None:
    """The worker thread has a heap of its own, so one stage cannot reuse what another freed."""
    import pyarrow as pa

    pa.system_memory_pool().release_unused()


def _why_not_here(state: JobStatus) -> str:
    return state.stalled or f"Job {state.id} is being computed by another release of panelforge."


def _opening(state: JobStatus) -> str:
    if state.state == "done":
        return f"Job {state.id} is already done; these are its stored results."
    if state.shards_done:
        return (
            f"Job {state.id}: resuming, with {state.shards_done:,} of {state.shards:,} shards done."
        )
    return f"Job {state.id}: {state.analyses}, in {state.shards:,} shards."


def _drive(
    store: Store,
    state: JobStatus,
    settings: Settings,
    study: Study | None,
    helper: Helper | None,
    progress: bool,
    timeout: float | None,
) -> JobStatus:
    from panelforge.client.progress import ProgressDisplay
    from panelforge.storage.database import patiently
    from panelforge.storage.status import job_status

    job_id, started = state.id, time.monotonic()

    def check_time() -> None:
        if timeout is not None and time.monotonic() - started > timeout:
            raise WaitTimeoutError(
                f"Job {job_id} has not ended after {timeout:g} s. {state.stalled or ''}".strip()
            )

    tend: Callable[[], object]
    with one_thread(), ExitStack() as stack:
        if progress:
            display = stack.enter_context(ProgressDisplay(on_cluster=bool(settings.broker)))
        if settings.broker:
            stack.enter_context(without_celery_variables())
            from panelforge.scheduler.loop import Scheduler

            scheduler = stack.enter_context(Scheduler(store, settings))
            scheduler.broker.await_answer(_BROKER_SECONDS)
            tend = scheduler.tend
        else:
            from panelforge.worker.local import LocalPool

            tend = stack.enter_context(LocalPool(store, settings, job_id, study, helper)).tend
        while not state.ended:
            check_time()
            tend()
            state = patiently(lambda: job_status(store, job_id), check_time)
            if progress:
                display.show(state)
    return state


def _collect(store: Store, state: JobStatus) -> JobResults:
    if state.state == "done":
        from panelforge.storage.results import read_results

        return read_results(store, state.id)
    if state.other_release:
        raise InputError(_why_not_here(state))
    if state.bad_input:
        raise InputError(state.error)
    if not state.ended:
        raise PanelforgeError(
            f"Job {state.id} is not done yet; `panelforge wait {state.id}` sees it to its end."
        )
    what = f"failed. {state.error}" if state.error else "was cancelled."
    raise PanelforgeError(
        f"Job {state.id} {what}\n`panelforge resume {state.id}` reopens it and keeps its "
        f"{state.shards_done:,} finished shards."
    )
