"""`python -m benchmarks.system [PART ...]`: the system as a whole, on real Redis and PostgreSQL.

Parts: startup, exporting, planning, ledger (with the capacity that follows from it), workers.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.harness import seconds
from panelforge.core.version import NUMERICS_VERSION
from panelforge.scheduler.loop import Scheduler
from panelforge.storage import ledger, liveness, schema
from panelforge.storage.database import Store
from tests.cluster import PLUGIN, Site, tables
from tests.servers import Postgres, Redis, until
from tests.studies import compute, planted

SHARD_SECONDS = 10
HEARTBEAT_SECONDS = 10
AIM = 1000


def row(what, measured, target=""):
    print(f"| {what} | {measured} | {target} |", flush=True)


def empty_shards(count):
    return f"[drill]\nempty = true\nshards = {count}"


def startup(new_site, quick):
    site = new_site("sqlite")
    toy = site.job("[markers]\npermutations = 100\n[validate]")
    site.call("run", toy, "--out", "warm")  # fills the compiler's cache
    job = site.summary("warm")["job"]
    row("`--help`", f"{seconds(lambda: site.call('--help'), 3):.2f} s", "under 0.5 s")
    row("`status`", f"{seconds(lambda: site.call('status', job), 3):.2f} s", "under 1 s")
    taken = seconds(lambda: new_site("sqlite").call("run", toy), 2)
    row("A toy job on a new store, to its report", f"{taken:.1f} s", "under 5 s")
    if not quick:
        cold = new_site("sqlite")
        taken = seconds(lambda: cold.call("demo", NUMBA_CACHE_DIR=str(cold.folder / "kernels")))
        row("The first demo, compiling included", f"{taken:.0f} s", "under 120 s")


def exporting(new_site, quick):
    site = new_site("sqlite")
    barrier = "[markers]\n[validate]\nrepeats = 100\ntrain_sizes = " + str([*range(10, 41, 2)])
    for classifier, selector in {"dlda": "t", "knn": "t", "nsc": "all", "svm_ova": "all"}.items():
        barrier += f"\n[[validate.pipelines]]\nclassifier = '{classifier}'\nselector = '{selector}'"
    site.call("run", site.job(barrier, planted(57, 22_283)), "--out", "first")
    job = site.summary("first")["job"]
    rows = sum(path.read_bytes().count(b"\n") - 1 for path in site.folder.glob("first/*/*.csv"))
    taken = seconds(partial(site.call, "export", job, "--out", "again"))
    row(f"`export` of {rows:,} rows, with the report", f"{taken:.1f} s")


def planning(new_site, quick):
    for kind in ("sqlite", "postgresql"):
        site = new_site(kind)
        job = site.job("[drill]\nshards = 93750")  # 100,000 with the merges
        taken = seconds(partial(site.call, "submit", job))
        row(f"Submitting 100,000 shards to {kind}", f"{taken:.1f} s", "under 10 s")


def ledger_rate(site, job, window):
    """Shards a second that two local workers claim and commit, once both are under way."""
    waiting = site.start("wait", job, "--workers", 2)
    seen = set()

    def both_work():
        seen.update(shard["worker"] for shard in site.status(job).running)
        return len(seen) >= 2

    until(both_work)
    before, started = site.status(job).shards_done, time.perf_counter()
    time.sleep(window)
    rate = (site.status(job).shards_done - before) / (time.perf_counter() - started)
    site.kill(waiting)
    return rate


def ledger_and_capacity(new_site, quick):
    window = 2 if quick else 10
    small = new_site("postgresql")
    rate = ledger_rate(small, small.submit(empty_shards(30_000)), window)
    row("Ledger on PostgreSQL, empty shards, two workers", f"{rate:,.0f} a second", "300")

    site = new_site("celery")
    job, store = site.submit(empty_shards(1_000_000)), Store(site.settings.store)
    with store.write() as connection:  # as in the middle of a long job, statistics unrefreshed
        first_half = schema.shards.update().where(schema.shards.c.number < 500_000)
        connection.execute(first_half.values(state="done"))
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM shards")  # autovacuum does so each minute of a job
        connection.exec_driver_sql("CHECKPOINT")
    site.variables["PANELFORGE_BROKER"] = ""
    crowded = ledger_rate(site, job, window)
    row("The same with a million shards present", f"{crowded:,.0f} a second", "no slower")

    claim = ledger.claim_next(store, job, "benchmark", 60)
    pool = liveness.Worker("benchmark", ["default"], AIM, NUMERICS_VERSION)
    beats = seconds(
        lambda: [
            (ledger.renew(store, claim, 60), liveness.announce(store, pool, 60)) for _ in range(200)
        ]
    )
    with Scheduler(store, site.settings) as scheduler:
        scheduler.broker.ring()
        published = 2 * AIM / seconds(scheduler.tend)  # one round fills the pool's queue
    row("One scheduler, marking and publishing", f"{published:,.0f} a second")
    row("Heartbeats of one single-slot worker", f"{beats / 200 * 1e3:.1f} ms each round")

    # Store time that one worker takes each second: claim and commit, publishing, heartbeats.
    # Adding up waits that really overlap makes this a lower bound.
    load = (
        1 / min(rate, crowded) + 1 / published
    ) / SHARD_SECONDS + beats / 200 / HEARTBEAT_SECONDS
    at = f"at {SHARD_SECONDS} s a shard"
    row(f"Workers per scheduler, {at}", f"{published * SHARD_SECONDS:,.0f}", f"{AIM:,}")
    row(f"Workers per database, {at}, heartbeats included", f"{1 / load:,.0f}", f"{AIM:,}")
    row(f"Connections for {AIM:,} workers, 8 to a host", f"{AIM + AIM // 8 + 1:,}")


def workers(new_site, quick):
    """Each time is a big job's less a tiny one's, so that reading and the report drop out."""
    study = planted(57, 22_283)
    trial = partial(compute, study, markers={"permutations": 200_000})
    permutations = round(200_000 * (8 if quick else 60) / seconds(trial, 2))
    short, long, found = defaultdict(list), defaultdict(list), []
    # In rotation, so that a slow spell of the machine does not fall on one setup alone.
    for _, kind, cores in product(range(1 if quick else 3), ("sqlite", "celery"), (1, 2)):
        site = new_site(kind)
        tiny, big = (site.job(f"[markers]\npermutations = {n}", study) for n in (100, permutations))
        worker = site.start("worker", "--concurrency", cores) if kind == "celery" else None
        run = partial(site.call, "run", "--fresh", "--workers", cores)
        short[kind, cores].append(seconds(partial(run, tiny), 2))
        long[kind, cores].append(seconds(partial(run, big, "--out", big.stem)))
        found.append(tables(site.folder / big.stem))
        if worker:
            site.kill(worker)
    whole = {setup: min(times) for setup, times in long.items()}
    net = {setup: whole[setup] - min(short[setup]) for setup in whole}
    assert all(item == found[0] for item in found), "The tables differ"
    for kind, name in (("sqlite", "locally"), ("celery", "through Celery")):
        gain = f"{net[kind, 1] / net[kind, 2]:.2f}×"
        times = f"whole commands {whole[kind, 1]:.1f} s and {whole[kind, 2]:.1f} s"
        row(f"Two workers against one, {name}", f"{gain} ({times})", "1.85×")
    overhead = net["celery", 2] / net["sqlite", 2] - 1
    row("Celery against local workers, two of each", f"{overhead:+.1%}", "within 5%")


PARTS = {
    "startup": startup,
    "exporting": exporting,
    "planning": planning,
    "ledger": ledger_and_capacity,
    "workers": workers,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    arguments = parser.parse_args()
    sys.path.append(str(PLUGIN))
    print(f"| Whole system, on {os.cpu_count()} cores | Measured | Target |\n|---|---|---|")
    sites = []
    with tempfile.TemporaryDirectory() as name, Redis() as redis, Postgres(durable=True) as server:

        def new_site(kind):
            store = None if kind == "sqlite" else server.new_database()
            broker = redis.url if kind == "celery" else None
            sites.append(Site(Path(name, str(len(sites))), store, broker))
            return sites[-1]

        for part in arguments.parts or PARTS:
            try:
                PARTS[part](new_site, arguments.quick)
            finally:
                for site in sites:
                    site.close()


if __name__ == "__main__":
    main()
