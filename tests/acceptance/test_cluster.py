"""A real cluster, in use and under faults. Each fault must end in undisturbed tables."""

import os
import signal
import sys
from contextlib import closing

import psutil
import pytest

from panelforge.client import runs
from panelforge.core.version import NUMERICS_VERSION
from panelforge.scheduler.broker import Broker, celery_app, queue_name
from panelforge.scheduler.settings import Settings
from panelforge.storage import liveness, schema
from panelforge.storage.database import Store
from panelforge.storage.ledger import MOST_ATTEMPTS
from panelforge.storage.queueing import Ticket
from panelforge.worker.processes import host_name
from tests.cluster import BROKEN, PLUGIN, Site, flower_address, gone, tables
from tests.servers import PgBouncer, Postgres, Redis, signal_tree, until

SHORT = ["--lease-seconds", 3]


def worker(site, *options, slots=1):
    return site.start("worker", "--concurrency", slots, *options)


def queue_of(site):
    return queue_name(Store(site.settings.store).id, "default", NUMERICS_VERSION)


def messages_wait(site):
    with closing(Broker(site.settings, "")) as broker:
        queue = queue_of(site)
        until(lambda: broker.waiting(queue), "a message in the queue")


def test_run_needs_no_scheduler_and_says_when_there_is_no_worker(cluster, undisturbed, redis):
    run = cluster.start("run", cluster.job(), "--out", "out", "--queue", "big")
    other = worker(cluster)
    until(lambda: "ready" in other.log.read_text(), "the other pool")
    until(lambda: "No live worker serves the queue 'big'" in run.log.read_text(), "the notice")
    assert cluster.starts(0) == []
    worker(cluster, "--queue", "big")
    assert run.wait() == 0
    assert tables(cluster.folder / "out") == undisturbed()
    for path in [*cluster.folder.glob("*.log"), *(cluster.folder / "out").glob("*.*")]:
        assert redis.password not in path.read_text()
        assert cluster.settings.store.split(":")[2].partition("@")[0] not in path.read_text()


def test_a_small_job_overtakes_a_huge_one_under_two_schedulers(cluster, undisturbed):
    cluster.start("scheduler")
    cluster.start("scheduler")
    worker(cluster)
    cluster.order("hold-8")
    huge = cluster.submit("[drill]\nshards = 60")
    cluster.begun(8)
    messages_wait(cluster)
    small = cluster.submit("[drill]\nshards = 2")
    with closing(Broker(cluster.settings, "")) as broker:
        until(lambda: len(broker.waiting(queue_of(cluster))) >= 2, "the small job's message")
    cluster.order("hold-9", "hold-10")
    cluster.lift("hold-8")
    until(lambda: cluster.status(small).shards_done, "the small job to start")
    cluster.lift("hold-9", "hold-10")
    assert cluster.finish(small) == undisturbed("[drill]\nshards = 2")
    assert cluster.finish(huge) == undisturbed("[drill]\nshards = 60")
    assert all(len(cluster.starts(number)) == 1 for number in range(2, 60))


def test_a_worker_declines_another_version_of_the_numerics(cluster):
    job = cluster.submit()
    with Store(cluster.settings.store).write() as connection:
        connection.execute(schema.jobs.update().values(numerics=999))
    cluster.start("scheduler")
    declining = worker(cluster)
    until(lambda: f"Declining job {job}" in declining.log.read_text(), "the worker to say so")
    cluster.finish(cluster.submit("[drill]\nshards = 1"))
    assert "version 999" in cluster.call("status", job).stdout
    assert cluster.status(job).shards_done == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_sigterm_hands_the_shard_back_at_no_cost(cluster, undisturbed, send):
    cluster.start("scheduler")
    leaving = worker(cluster, "--lease-seconds", 3600)
    cluster.order("hold-1")
    job = cluster.submit()
    child = cluster.begun(1)
    send(leaving.pid, signal.SIGTERM)
    joining = worker(cluster)
    assert leaving.wait() == 0
    until(lambda: gone(child), "the pool process to end")
    cluster.lift("hold-1")
    assert cluster.finish(job) == undisturbed()
    assert cluster.status(job).failures == []
    assert joining.poll() is None


def test_cancel_frees_the_worker_and_resume_keeps_finished_work(cluster, undisturbed):
    cluster.start("scheduler")
    worker(cluster, *SHORT)
    cluster.order("hold-3")
    job = cluster.submit()
    until(lambda: "holding draw 3" in str(cluster.status(job).running), "progress in the status")
    runs.cancel(job, cluster.settings)
    until(lambda: not liveness.claims(Store(cluster.settings.store)), "the worker to let go")
    cluster.lift("hold-3")
    runs.resume(job, cluster.settings)
    assert cluster.finish(job) == undisturbed()
    assert len(cluster.starts(2)) == 1


def test_killing_a_pool_child_then_the_scheduler(cluster, undisturbed):
    scheduler = cluster.start("scheduler")
    worker(cluster, "--lease-seconds", 3600)
    cluster.order("hold-1")
    job = cluster.submit()
    os.kill(cluster.begun(1), signal.SIGKILL)
    cluster.begun(1, times=2)
    cluster.kill(scheduler)
    cluster.lift("hold-1")
    cluster.start("scheduler")
    assert cluster.finish(job) == undisturbed()
    assert "SIGKILL" in cluster.status(job).failures[0]["cause"]


@pytest.mark.parametrize("slots", [1, 2])
def test_killing_a_pool_child_while_the_worker_starts(cluster, undisturbed, redis, slots):
    """The broker's absence holds the worker between starting its pool and checking on it."""
    redis.stop()
    starting = worker(cluster, slots=slots)
    until(lambda: "Cannot connect" in starting.log.read_text(), "the worker to wait for Redis")
    children = psutil.Process(starting.pid).children()
    child = next(own for own in children if "spawn_main" in " ".join(own.cmdline()))
    child.kill()
    until(lambda: gone(child.pid), "the pool process to end")
    redis.start()
    cluster.start("scheduler")
    holds = [f"hold-{number}" for number in range(slots)]
    cluster.order(*holds)
    job = cluster.submit()
    until(lambda: starting.poll() is not None or cluster.starts(slots - 1), "work or an exit")
    assert starting.poll() is None
    assert len({cluster.begun(number) for number in range(slots)}) == slots
    cluster.lift(*holds)
    assert cluster.finish(job) == undisturbed()
    assert cluster.status(job).failures == []


def test_killing_a_whole_worker(cluster, undisturbed):
    cluster.start("scheduler", *SHORT)
    doomed = worker(cluster, *SHORT)
    cluster.order("hold-1")
    job = cluster.submit()
    child = cluster.begun(1)
    doomed.kill()
    until(lambda: gone(child), "the pool process to die with its parent")
    cluster.lift("hold-1")
    worker(cluster)
    assert cluster.finish(job) == undisturbed()


def test_redis_flushed_then_killed_then_frozen(cluster, undisturbed, redis):
    """One of two slots is busy at the kill, which crashes a worker that acknowledges late."""
    scheduler = cluster.start("scheduler", *SHORT)
    survivor = worker(cluster, slots=2)
    cluster.order("hold-0", "hold-1", "hold-5")
    job = cluster.submit()
    cluster.begun(0), cluster.begun(1)
    messages_wait(cluster)
    with redis.client() as client:
        client.flushall()
    cluster.lift("hold-0", "hold-1")
    until(lambda: cluster.status(job).shards_done == 5, "the lost messages to be replaced")

    redis.stop()
    until(lambda: "Cannot reach the broker" in scheduler.log.read_text(), "the outage")
    redis.start()
    cluster.lift("hold-5")
    assert cluster.finish(job) == undisturbed()

    cluster.order("hold-6")
    job = cluster.submit("[drill]\nshards = 9")
    cluster.begun(6)
    redis.process.send_signal(signal.SIGSTOP)
    cluster.lift("hold-6")
    until(lambda: scheduler.log.read_text().count("Cannot reach") >= 2, "the second outage")
    redis.process.send_signal(signal.SIGCONT)
    assert cluster.finish(job) == undisturbed("[drill]\nshards = 9")
    assert survivor.poll() is None


def test_postgresql_restarted_while_a_worker_commits(tmp_path, redis, undisturbed):
    with Postgres() as server, Site(tmp_path / "own", server.new_database(), redis.url) as site:
        site.order("hold-2")
        job = site.submit()
        waiting, busy = site.start("wait", job, "--out", "out"), worker(site)
        site.begun(2)
        server.stop()
        site.lift("hold-2")
        latecomer = site.start("scheduler")
        for process in (waiting, busy, latecomer):
            until(lambda log=process.log: "Cannot reach the store" in log.read_text(), "the outage")
        server.start()
        assert waiting.wait() == 0
        until(lambda: "Scheduling" in latecomer.log.read_text(), "the scheduler to start")
        assert site.status(job).failures == []
        assert len(site.starts(2)) == 1
        assert tables(site.folder / "out") == undisturbed()


def test_a_worker_frozen_past_its_lease_cannot_commit(cluster, undisturbed):
    cluster.start("scheduler", *SHORT)
    frozen = worker(cluster, *SHORT)
    cluster.order("deaf-1")
    job = cluster.submit()
    cluster.begun(1)
    signal_tree(frozen.pid, signal.SIGSTOP)
    cluster.lift("deaf-1")
    worker(cluster)
    cluster.finish(job)
    signal_tree(frozen.pid, signal.SIGCONT)
    until(lambda: "its lease was lost" in frozen.log.read_text(), "the late commit")
    assert cluster.finish(job) == undisturbed()


def test_a_message_delivered_twice_and_a_damaged_copy_of_the_study(cluster, undisturbed):
    cluster.start("scheduler")
    busy = worker(cluster, slots=2)
    cluster.order("hold-1")
    job = cluster.submit()
    until(lambda: cluster.status(job).shards_done == 5, "all but the held draw")
    (held,) = liveness.claims(Store(cluster.settings.store))
    skipped = busy.log.read_text().count("skipped")
    with closing(Broker(cluster.settings, "")) as broker:
        running_and_done = [Ticket(held.id - n, job, "again", held.step, 1) for n in (0, 1)]
        broker.publish(queue_of(cluster), running_and_done)
    until(lambda: busy.log.read_text().count("skipped") >= skipped + 2, "both to be skipped")
    assert len(cluster.starts(0)) == len(cluster.starts(1)) == 1

    (copy,) = (cluster.folder / "cache").rglob("*.f64")
    with copy.open("r+b") as file:
        file.write(bytes(800))
    cluster.lift("hold-1")
    assert cluster.finish(job) == undisturbed()
    assert "damaged" in busy.log.read_text()


def test_a_shard_that_always_crashes_fails_only_its_own_job(cluster, undisturbed):
    cluster.start("scheduler")
    worker(cluster, slots=2)
    cluster.order("crash-5")
    doomed, other = cluster.submit(), cluster.submit("[drill]\nshards = 3")
    until(lambda: cluster.status(doomed).ended, "the job to fail")
    shown = cluster.call("status", doomed).stdout
    assert f"drill/draw/5 failed {MOST_ATTEMPTS} times" in shown
    assert "SIGSEGV" in shown
    assert len(cluster.starts(5)) == MOST_ATTEMPTS
    assert cluster.finish(other) == undisturbed("[drill]\nshards = 3")
    cluster.lift("crash-5")
    cluster.call("resume", doomed)
    assert cluster.finish(doomed) == undisturbed()
    assert len(cluster.starts(4)) == 1


def test_wrong_passwords_are_named_and_not_shown(cluster, redis, postgres):
    broker = redis.url.replace(redis.password, "hunter2")
    assert "password" in cluster.call("scheduler", "--broker", broker, expect=2).stderr
    store = cluster.settings.store.replace(postgres.password, "hunter2")
    refusal = cluster.call("jobs", "--store", store, expect=2).stderr
    assert "password authentication failed" in refusal
    assert "hunter2" not in refusal


def test_a_worker_that_cannot_compute_takes_no_work_and_is_named(cluster, undisturbed):
    """The second worker's installation breaks while it runs, and then a pool process dies."""
    cluster.start("scheduler")
    job = cluster.submit()
    alive = cluster.folder / "alive"
    refusal = cluster.call("worker", "--alive-file", alive, expect=2, PYTHONPATH=str(BROKEN))
    assert "libLLVM" in refusal.stderr
    assert not alive.exists()
    status = cluster.status(job)
    assert (status.workers, status.state) == ([], "queued")
    assert f"{host_name()} cannot compute (ImportError: libLLVM" in status.stalled

    later = cluster.folder / "later"
    later.mkdir()
    cluster.order("hold-1")
    ailing = cluster.start("worker", "--concurrency", 1, PYTHONPATH=f"{later}:{PLUGIN}")
    child = cluster.begun(1)
    (later / "numba.py").write_text("import os; os.kill(os.getpid(), 9)")
    os.kill(child, signal.SIGKILL)
    assert ailing.wait() != 0
    worker(cluster)
    cluster.begun(1, times=2)
    shown = cluster.call("status", job).stdout
    assert f"{host_name()} cannot compute: its process was killed" in shown
    cluster.lift("hold-1")
    assert cluster.finish(job) == undisturbed()


def test_a_cluster_over_tls_and_pgbouncer_amid_other_projects_variables(
    tmp_path, postgres, certificates, undisturbed, browser
):
    with Redis(certificates=certificates) as redis, PgBouncer(postgres) as pooler:
        store = pooler.url_for(postgres.new_database())
        with Site(tmp_path / "own", store, redis.url) as site:
            foreign = ("LOADER", "CONFIG_MODULE", "BROKER_URL", "RESULT_BACKEND", "BENCH_EVERY")
            site.variables |= {f"CELERY_{name}": "another.project" for name in foreign}
            plain, _, option = redis.url.partition("?")
            misnamed = f"{plain.replace('127.0.0.1', 'localhost')}?{option}"
            for command, url in (("worker", plain), ("flower", plain), ("scheduler", misnamed)):
                refusal = site.call(command, "--broker", url, expect=2).stderr
                assert "certificate is not trusted" in refusal
                assert redis.password not in refusal

            flower = site.start("flower", "--port", 0)
            address = flower_address(flower)
            worker(site, slots=2)
            script = f"import panelforge; panelforge.run({str(site.job())!r}, out='out')"
            assert site.spawn([sys.executable, "-c", script]).wait() == 0
            assert tables(site.folder / "out") == undisturbed()
            with browser.new_page() as page:
                until(lambda: page.request.get(address + "workers?json=1").json()["data"])
                assert page.goto(address + "broker").ok
            assert "Unable to get queues" not in flower.log.read_text()


def test_celerys_own_connections_check_the_certificate(certificates):
    """They are made again after an outage, when the server may be another."""
    with Redis(certificates=certificates) as redis:
        app = celery_app(Settings(broker=redis.url.partition("?")[0]))
        with app.connection() as connection, pytest.raises(Exception, match="VERIFY_FAILED"):
            connection.ensure_connection(max_retries=0)
