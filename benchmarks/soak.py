"""`sudo .venv/bin/python -m benchmarks.soak`: one job under hundreds of seeded random faults.

Linux only. It runs in a network namespace of its own, so the host's network is untouched, and
gives each worker another namespace and its own cache, as if on another host. The job must end
with the tables of an undisturbed run, byte for byte. It is a real job, whose shards are cut
small and slowed down so that it outlasts the faults.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from redis import RedisError
from sqlalchemy import func, select

from panelforge.client import runs
from panelforge.core.errors import PanelforgeError
from panelforge.scheduler.settings import Settings
from panelforge.storage import schema
from panelforge.storage.database import Store
from tests.cluster import BROKEN, PLUGIN, Site, tables
from tests.servers import Postgres, Redis, signal_tree, until
from tests.studies import real_study

HUB = "10.77.0.1"
LEASE = 4
WORKERS = 3
SHARDS_PER_FAULT = 7
SHARD_SECONDS = 0.5
UNFINISHED = object()
"""From a mend that wants to be called again."""


def ip(words, inside=()):
    subprocess.run([*inside, "ip", *words.split()], check=True)


class Host:
    """A worker behind a cable that can be pulled."""

    def __init__(self, site, number):
        self.site, self.cable = site, f"cable{number}"
        self.cache = site.folder / f"cache{number}"
        holder = site.spawn(["unshare", "--net", "sleep", "infinity"])
        ours = Path("/proc/self/ns/net").readlink()
        until(lambda: Path(f"/proc/{holder.pid}/ns/net").readlink() != ours)
        self.inside = ["nsenter", "--target", str(holder.pid), "--net"]
        ip(f"link add {self.cable} type veth peer name eth0 netns {holder.pid}")
        ip(f"link set {self.cable} master hub up")
        ip(f"address add 10.77.0.{number + 2}/24 dev eth0", self.inside)
        ip("link set eth0 up", self.inside)
        self.start()

    def start(self):
        self.process = self.site.start(
            "worker", "--concurrency", 1, before=self.inside, PANELFORGE_CACHE=str(self.cache)
        )


class Faults:
    """Each injects one fault and returns what mends it, or False if there is nothing to hit."""

    def __init__(self, site, redis, postgres, finished):
        """`finished` is a job that is there to be exported."""
        self.site, self.redis, self.postgres = site, redis, postgres
        self.finished, self.exported = finished, site.finish(finished)
        self.exports_whole = 0
        self.hosts = [Host(site, number) for number in range(WORKERS)]
        self.start_scheduler()

    def start_scheduler(self):
        self.scheduler = self.site.start("scheduler")

    def kill_pool_child(self, host):
        for child in psutil.Process(host.process.pid).children():
            with suppress(psutil.Error):
                if "spawn_main" in " ".join(child.cmdline()):
                    child.kill()
                    return lambda: None
        return False

    def kill_worker(self, host):
        self.site.kill(host.process)
        return host.start

    def terminate_worker(self, host):
        host.process.terminate()
        return lambda: (host.process.wait(), host.start())

    def freeze_worker(self, host):
        signal_tree(host.process.pid, signal.SIGSTOP)
        return lambda: signal_tree(host.process.pid, signal.SIGCONT)

    def partition_worker(self, host):
        ip(f"link set {host.cable} nomaster")  # packets vanish, with no error at either end
        return lambda: ip(f"link set {host.cable} master hub")

    def damage_study_copy(self, host):
        for path in host.cache.rglob("*.f64"):
            with path.open("r+b") as file:
                file.write(bytes(800))
            return lambda: None
        return False

    def kill_scheduler(self, _):
        self.site.kill(self.scheduler)
        return self.start_scheduler

    def kill_redis(self, redis):
        redis.stop()
        return redis.start

    def freeze_redis(self, redis):
        redis.process.send_signal(signal.SIGSTOP)
        return lambda: redis.process.send_signal(signal.SIGCONT)

    def flush_redis(self, redis):
        with redis.client() as client:
            client.flushall()
        return lambda: None

    def duplicate_messages(self, redis):
        with redis.client() as client, suppress(RedisError):
            for queue in client.keys("panelforge.*.default*"):
                if messages := client.lrange(queue, 0, -1):
                    client.lpush(queue, *messages)
                    return lambda: None
        return False

    def crash_postgres(self, postgres):
        postgres.stop()
        return postgres.start

    def start_broken_worker(self, _):
        alive = self.site.folder / "broken-alive"
        process = self.site.start("worker", "--alive-file", alive, PYTHONPATH=str(BROKEN))

        def check():
            if process.poll() is None:  # it may be waiting for a server
                self.site.kill(process)
            assert not alive.exists(), "A broken worker passed for healthy"

        return check

    def overlap_exports(self, _):
        """Three at once into one folder, of which one is killed as soon as there is a draft."""
        out = Path(tempfile.mkdtemp(dir=self.site.folder))
        command = ("export", self.finished, "--out", out)
        doomed, *others = (self.site.start(*command, PYTHONPATH="") for _ in range(3))

        def kill_one():
            until(lambda: doomed.poll() is not None or any(out.glob(".panelforge-draft-*")))
            self.site.kill(doomed)

        threading.Thread(target=kill_one, daemon=True).start()

        def check():
            if any(process.poll() is None for process in (doomed, *others)):
                return UNFINISHED
            for process in others:
                if process.returncode:
                    assert "Cannot reach the store" in process.log.read_text(), process.log
                else:
                    found = tables(out)
                    assert {name: found[name] for name in self.exported} == self.exported, out
                    assert (out / "report.html").read_text().rstrip().endswith("</html>"), out
                    self.exports_whole += 1
            return None

        return check

    def draw(self, generator):
        """A fault, its target, and how long it lasts."""
        host = generator.choice(self.hosts)
        fault, target, longest = generator.choice(
            [
                (self.kill_pool_child, host, 0),
                (self.kill_worker, host, 2),
                (self.terminate_worker, host, 4),
                (self.freeze_worker, host, 3 * LEASE),
                (self.partition_worker, host, 5 * LEASE),
                (self.damage_study_copy, host, 0),
                (self.kill_scheduler, "scheduler", 2),
                (self.kill_redis, self.redis, 2),
                (self.freeze_redis, self.redis, 2 * LEASE),
                (self.flush_redis, self.redis, 0),
                (self.duplicate_messages, self.redis, 0),
                (self.crash_postgres, self.postgres, 2 * LEASE),
                (self.start_broken_worker, "broken worker", 5 * LEASE),
                (self.overlap_exports, "exports", 0),
            ]
        )
        return fault, target, generator.uniform(0, longest)


def inject(faults, job, total, generator):
    """Faults overlap, but each target suffers one at a time. After every few, the job must move."""
    tally, mending, done_before = Counter(), {}, 0

    def mend_and_count():
        for target, (due, mend) in list(mending.items()):
            if time.monotonic() >= due and mend() is not UNFINISHED:
                del mending[target]
        with suppress(PanelforgeError):
            status = faults.site.status(job)
            assert not status.ended, f"The job ended before the faults did: {status}"
            return status.shards_done
        return 0

    while tally.total() < total:
        pause = time.monotonic() + generator.uniform(0.2, 1.5)
        while time.monotonic() < pause:
            mend_and_count()
            time.sleep(0.2)
        if tally.total() % 4 == 0:
            until(lambda done=done_before: mend_and_count() > done, "the job to advance")
            done_before = mend_and_count() or done_before
        fault, target, seconds = faults.draw(generator)
        if target not in mending and (mend := fault(target)):
            mending[target] = (time.monotonic() + seconds, mend)
            tally[fault.__name__.replace("_", " ")] += 1
            print(f"{tally.total()}: {fault.__name__}, after {done_before} shards", file=sys.stderr)
    until(lambda: mend_and_count() is not None and not mending, "the last faults to be mended")
    return tally


def submit_paced(site, faults, seconds):
    """Markers, validation and a search on NCI60, in small shards that each take `seconds` more."""
    site.variables |= {"PYTHONPATH": str(PLUGIN / "pacing"), "PACING_SECONDS": str(seconds)}
    text = (
        f"[markers]\npermutations = {800 * faults}\n[validate]\nrepeats = {faults}\n"
        f"[search]\ngenerations = {5 * faults}\nearly_stop = false"
    )
    job = site.call("submit", site.job(text, real_study("nci60_61"))).stdout.strip()
    assert site.status(job).shards >= SHARDS_PER_FAULT * faults, "The job would end too soon"
    return job


def soak(folder, total, seed):
    ip("link set lo up")
    ip("link add hub type bridge")
    ip(f"address add {HUB}/24 dev hub")
    ip("link set hub address 02:00:00:00:00:01 up")  # or it would change with each pulled cable
    calm = Site(folder / "calm")
    job = submit_paced(calm, total, 0)
    calm.call("wait", job, "--workers", 1)
    expected = calm.finish(job)

    with Redis(HUB) as redis, Postgres(HUB, durable=True) as postgres:
        site = Site(folder / "storm", postgres.new_database(), redis.url, LEASE)
        try:
            started = time.monotonic()
            finished = site.submit("[markers]\npermutations = 100")
            runs.wait(finished, Settings(site.settings.store, workers=1), progress=False)
            job = submit_paced(site, total, SHARD_SECONDS)
            faults = Faults(site, redis, postgres, finished)
            tally = inject(faults, job, total, random.Random(seed))
            until(lambda: site.status(job).ended, "the job to end", seconds=3600)
            minutes, same = (time.monotonic() - started) / 60, site.finish(job) == expected
            with Store(site.settings.store).read() as connection:
                lost = connection.scalar(select(func.count()).select_from(schema.failures))
            services = [faults.scheduler, *(host.process for host in faults.hosts)]
            alive = sum(process.poll() is None for process in services)
            shards = site.status(job).shards
        finally:
            site.close()
    print(", ".join(f"{name} {count}" for name, count in sorted(tally.items())))
    print(f"Seed {seed}: {tally.total()} faults, {shards:,} shards, {minutes:.0f} minutes.")
    print(f"Attempts lost: {lost}. Services alive at the end: {alive} of {len(services)}.")
    print(f"Overlapping exports that ended well, all of them whole: {faults.exports_whole}.")
    print(f"Tables identical to an undisturbed run: {'yes' if same else 'NO'}.")
    return same and alive == len(services)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        again = [sys.executable, "-m", "benchmarks.soak", "--isolated", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *again])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    folder = Path(tempfile.mkdtemp(prefix="panelforge-soak-"))
    print(f"Logs are in {folder}", file=sys.stderr)
    sys.exit(0 if soak(folder, arguments.faults, arguments.seed) else 1)


if __name__ == "__main__":
    main()
