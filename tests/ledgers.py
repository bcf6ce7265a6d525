"""Bare jobs for tests and benchmarks of the store, which knows no analysis."""

import secrets

from panelforge.core.version import NUMERICS_VERSION
from panelforge.storage import jobs
from tests.studies import planted


def record_plan(store, plan, study=None):
    name = secrets.token_hex(6)
    job = jobs.NewJob(name, name, "test", {}, {}, NUMERICS_VERSION, "default", 0)
    jobs.record(store, job, study or planted(4, 10), plan)
    return name
