"""Flower's picture of the tasks, corrected where Celery's events alone would mislead."""

import time
from typing import Any

from celery import states
from flower.events import EventsState

# Longer than the gap between a worker's heartbeats, so that one has counted the task.
_SETTLING_SECONDS = 5.0


class TaskStates(EventsState):  # type: ignore[misc]
    def __init__(self, lease_seconds: float, **limits: int) -> None:
        super().__init__(**limits)
        self._patience = max(lease_seconds, _SETTLING_SECONDS)
        self._last_heard: dict[str, float] = {}
        """By id, for the tasks that have not ended."""

    def event(self, event: dict[str, Any]) -> None:
        if event["type"] == "task-progress":
            # As an event of its own, it would take a running task out of the state STARTED.
            if event["uuid"] in self._last_heard and (task := self.tasks.get(event["uuid"])):
                task.result = event["result"]
            return
        if event["type"] == "task-failed":
            event["result"] = event.get("exception")
        super().event(event)
        if event["type"].startswith("task-"):
            if self.tasks[event["uuid"]].state in states.READY_STATES:
                self._last_heard.pop(event["uuid"], None)
            else:
                self._last_heard[event["uuid"]] = time.time()

    def close_lost_tasks(self) -> None:
        """No event says that a worker was killed, and one that is sent in an outage is lost."""
        for name, worker in list(self.workers.items()):
            if worker.active and self._is_silent(worker):
                worker.active = 0
                self.metrics.observe_worker(name, {"type": "worker-heartbeat", "active": 0})
                self.metrics.observe_worker(name, {"type": "worker-offline"})
        for uuid, heard in list(self._last_heard.items()):
            if (task := self.tasks.get(uuid)) is None or task.worker is None:
                del self._last_heard[uuid]
            elif time.time() - heard < _SETTLING_SECONDS:
                continue
            elif self._is_silent(task.worker):
                cause = "its worker went silent: killed, frozen or cut off"
                self._end(task, "task-failed", exception=cause)
            elif task.worker.active == 0 and task.worker.heartbeats[-1] > heard + _SETTLING_SECONDS:
                self._end(task, "task-revoked", result="its end was not heard; see the Jobs page")

    def _is_silent(self, worker: Any) -> bool:
        return bool(time.time() - max(worker.heartbeats, default=0) > self._patience)

    def _end(self, task: Any, kind: str, **fields: str) -> None:
        origin = {"uuid": task.uuid, "hostname": task.worker.hostname, "clock": task.clock}
        # With no time of receipt, the event does not count as a sign of the worker's life.
        self.event(
            {"type": kind, "timestamp": time.time(), "local_received": 0, **origin, **fields}
        )
