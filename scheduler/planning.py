"""Turn a job into rows of the ledger."""

import re
import secrets
from itertools import islice
from pathlib import Path

from panelforge.core.errors import InputError
from panelforge.core.shards import Shard
from panelforge.core.version import NUMERICS_VERSION
from panelforge.formats.study import Study
from panelforge.scheduler.settings import DEFAULT_QUEUE, check_queue
from panelforge.storage import jobs
from panelforge.storage.database import Store
from panelforge.tasks.job import Job

MOST_SHARDS = 1_000_000
LONGEST_NAME = 200
_ID_LENGTH = 12
_ENDINGS = re.compile(r"(?<=.)\.[a-z]\w{0,6}(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def plan(job: Job) -> list[Shard]:
    shards = list(islice(job.plan(), MOST_SHARDS + 1))
    if len(shards) > MOST_SHARDS:
        raise InputError(
            f"This job needs more than {MOST_SHARDS:,} shards, which is the limit. Ask for fewer "
            "permutations, repeats, runs or generations, or split it into jobs with other seeds."
        )
    return shards


def enter(
    store: Store,
    job: Job,
    *,
    name: str | None = None,
    matrix: Path | None = None,
    fresh: bool = False,
    queue: str | None = None,
    priority: int | None = None,
) -> str:
    """Record the job and return its id. One that the store already holds is reopened instead.

    Without a `name`, a new job is called after its `matrix`, or else after all its study's files.
    """
    name = _one_line(name or "") or None
    if name and len(name) > LONGEST_NAME:
        raise InputError(
            f"A job's name may have up to {LONGEST_NAME} characters, not {len(name):,}."
        )
    if queue is not None:
        check_queue(queue)
    if priority is not None and not -100 <= priority <= 100:
        raise InputError(f"A priority is from -100 to 100, not {priority}.")
    known = jobs.latest(store, job.identity)
    if known and not fresh:
        jobs.amend(store, known, name=name, queue=queue, priority=priority)
        jobs.resume(store, known)
        return known
    new = jobs.NewJob(
        id=secrets.token_hex(_ID_LENGTH // 2) if known else job.identity[:_ID_LENGTH],
        identity=job.identity,
        analyses=", ".join(job.spec.analyses),
        spec=job.spec.to_document(),
        study=job.describe_study(),
        numerics=NUMERICS_VERSION,
        queue=queue or DEFAULT_QUEUE,
        priority=priority or 0,
        job_name=name or _default_name(matrix, job.study),
    )
    jobs.record(store, new, job.study, plan(job))
    return new.id


def _default_name(matrix: Path | None, study: Study) -> str:
    text = _ENDINGS.sub("", matrix.absolute().name) if matrix else ", ".join(study.sources)
    return _one_line(text)[:LONGEST_NAME]


def _one_line(text: str) -> str:
    return _CONTROL.sub("?", " ".join(text.split()))
