"""Bare jobs for tests and benchmarks of the store, which knows no analysis."""

import secrets

from panelforge.core.version import NUMERICS_VERSION
from panelforge.storage import jobs, schema
from tests.studies import planted


def record_plan(store, plan, study=None):
    name = secrets.token_hex(6)
    job = jobs.NewJob(name, name, "test", {}, {}, NUMERICS_VERSION, "default", 0)
    jobs.record(store, job, study or planted(4, 10), plan)
    return name


def copy_job(store, job_id, copies):
    """Fill the store with cancelled jobs like this one, which have no shards."""
    table = schema.jobs
    with store.write() as connection:
        row = connection.execute(table.select().where(table.c.id == job_id)).one()._asdict()
        del row["serial"]
        changes = ({"id": f"{n:012x}", "job_name": f"copy {n}"} for n in range(copies))
        connection.execute(table.insert(), [row | {"state": "cancelled"} | new for new in changes])
