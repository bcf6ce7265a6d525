"""Which jobs' shards go to a pool next. Decisions only: no I/O."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from panelforge.storage.queueing import OpenJob


@dataclass(frozen=True)
class Grant:
    job_id: str
    shards: int
    urgent: bool
    """Goes ahead of the messages already queued."""


def share_out(jobs: Sequence[OpenJob], slots: int) -> list[Grant]:
    """Keep one message waiting per slot: enough that no worker idles, and few enough that a
    newcomer waits no longer than a shard. Higher priority goes first; equals share evenly.
    """
    if not slots:
        return []
    room = 2 * slots - sum(job.queued + job.running for job in jobs)
    top = max((job.priority for job in jobs if job.ready), default=0)
    lowest_queued = min((job.priority for job in jobs if job.queued), default=top)
    granted = [0] * len(jobs)
    heap = [
        (-job.priority, job.queued + job.running, job.seconds_spent, place)
        for place, job in enumerate(jobs)
        if job.ready
    ]
    heapq.heapify(heap)
    while heap:
        rank, in_flight, spent, place = heapq.heappop(heap)
        # A job with nothing in flight gets a turn even when the pool has no room.
        if room <= 0 and (in_flight or -rank < top):
            break
        room -= 1
        granted[place] += 1
        if granted[place] < jobs[place].ready:
            heapq.heappush(heap, (rank, in_flight + 1, spent, place))
    return [
        Grant(job.id, shards, urgent=job.priority > lowest_queued or _is_new(job, jobs, top))
        for job, shards in zip(jobs, granted, strict=True)
        if shards
    ]


def _is_new(job: OpenJob, jobs: Sequence[OpenJob], top: int) -> bool:
    """Only a job's first shards jump the queue, or jobs of short steps could starve the rest."""
    return (
        len(jobs) > 1
        and job.priority == top
        and not (job.seconds_spent or job.queued or job.running)
    )
