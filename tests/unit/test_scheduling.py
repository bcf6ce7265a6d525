from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kombu import Connection

from panelforge.core.errors import InputError
from panelforge.scheduler import planning
from panelforge.scheduler.capacity import default_workers
from panelforge.scheduler.fairness import Grant, share_out
from panelforge.scheduler.redis_url import RedisUrl
from panelforge.scheduler.settings import Settings
from panelforge.storage.engines import parse_location
from panelforge.storage.queueing import OpenJob
from panelforge.tasks.job import Job
from panelforge.tasks.spec import JobSpec
from tests.studies import planted


def job(name, *, priority=0, spent=1.0, queued=0, running=0, ready=100):
    return OpenJob(name, "default", 1, priority, spent, queued, running, ready)


def test_a_newcomer_goes_to_the_front_of_a_full_pool():
    jobs = [job("huge", queued=4, running=4), job("small", spent=0, ready=3)]
    assert share_out(jobs, 4) == [Grant("small", 1, urgent=True)]


def test_equal_jobs_even_out():
    jobs = [job("a", running=4), job("b", running=1), job("c", ready=1)]
    assert {grant.job_id: grant.shards for grant in share_out(jobs, 5)} == {"a": 1, "b": 3, "c": 1}


def test_higher_priority_takes_all_that_it_can_use():
    low, high = job("low", queued=1), job("high", priority=1)
    assert share_out([low, high], 3) == [Grant("high", 5, urgent=True)]
    grants = share_out([low, replace(high, ready=2)], 3)
    assert grants == [Grant("low", 3, urgent=False), Grant("high", 2, urgent=True)]


def test_nothing_is_published_to_an_empty_pool():
    assert share_out([job("a")], 0) == []


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 4), max_size=6), st.integers(1, 12))
def test_the_pool_is_kept_busy_and_its_queue_short(counts, slots):
    jobs = [
        job(str(name), priority=priority, queued=queued, running=running, ready=ready)
        for name, (priority, queued, running, ready) in enumerate(counts)
    ]
    granted = {grant.job_id: grant.shards for grant in share_out(jobs, slots)}
    room = max(2 * slots - sum(item.queued + item.running for item in jobs), 0)
    assert all(granted.get(item.id, 0) <= item.ready for item in jobs)
    assert min(room, sum(item.ready for item in jobs)) <= sum(granted.values()) <= room + len(jobs)


def test_a_plan_past_the_limit_is_refused_without_being_made(drill, monkeypatch):
    monkeypatch.setattr(planning, "MOST_SHARDS", 100)
    with pytest.raises(InputError, match="more than 100 shards"):
        planning.plan(Job.resolve(JobSpec.parse({"drill": {"shards": 10**12}}), planted()))


def test_flags_come_before_the_environment(monkeypatch):
    monkeypatch.setenv("PANELFORGE_LEASE_SECONDS", "7")
    monkeypatch.setenv("PANELFORGE_BROKER", "redis://:secret@127.0.0.1/0")
    assert Settings.load().lease_seconds == 7
    assert Settings.load(lease_seconds=9, broker="").lease_seconds == 9
    assert Settings.load(broker="").broker is None
    assert "secret" not in repr(Settings.load())


@pytest.mark.parametrize(
    "given",
    [
        {"lease_seconds": 0},
        {"lease_seconds": "soon"},
        {"lease_seconds": float("nan")},
        {"workers": 0},
        {"broker": "amqp://:secret@127.0.0.1"},
        {"broker": "redis://:secret/x@127.0.0.1"},
        {"broker": "redis://:p@secret#@127.0.0.1"},
        {"broker": "redis://:secret@127.0.0.1?socket_timeout=3"},
        {"broker": "rediss://:secret@127.0.0.1?ssl_cert_reqs=maybe"},
        {"broker": "rediss://:secret@127.0.0.1?ssl_ca_certs=missing.pem"},
    ],
)
def test_bad_settings_are_refused_without_echoing_a_password(given):
    with pytest.raises(InputError) as refusal:
        Settings.load(**given)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "sqlite://",
        "mysql://u:secret@h/d",
        "postgresql://u:a@secret@h/d",
        "host=h password=secret",
        "postgresql://u:p@secret/w:rd#@h/d",
        "postgresql://u:p@secret?x=@h/d",
    ],
)
def test_an_unusable_store_is_refused_without_echoing_a_password(url):
    with pytest.raises(InputError) as refusal:
        parse_location(url)
    assert "secret" not in str(refusal.value)


@given(st.text("@/:#?;%x", min_size=1, max_size=5), st.text("@/:#?;%x", max_size=3))
def test_no_piece_of_a_password_is_ever_taken_for_a_host(first, second):
    password = f"p{first}secret{second}"
    with suppress(InputError):
        assert parse_location(f"postgresql://u:{password}@host/d").host == "host"
    with suppress(InputError):
        assert Connection(RedisUrl.parse(f"redis://:{password}@host/0").url).hostname == "host"
    encoded = quote(password, safe="")
    assert parse_location(f"postgresql://u:{encoded}@host/d").password == password
    assert Connection(RedisUrl.parse(f"redis://:{encoded}@host/0").url).password == password


@pytest.mark.parametrize(
    ("listing", "limits", "workers"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/b/memory.max": "max"}, 64),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"memory.max": "4000000000"}, 4),
        ("0::/", {"memory.max": "1000"}, 1),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": "2000000000"}, 2),
        (
            "2:cpu,cpuacct:/docker/unseen",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_workers_fit_the_cpu_quota_and_the_memory(tmp_path, monkeypatch, listing, limits, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**11))
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert default_workers(300 * 10**6, tmp_path) == workers
    assert default_workers(10**11, tmp_path) == 1
