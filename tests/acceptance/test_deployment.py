"""Flower, `up`, the Compose file and the examples. No container is built or run here."""

import base64
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.cluster import flower_address, gone
from tests.servers import fetch, free_port, redis_program, until
from tests.studies import ROOT

PASSWORDS = {
    "POSTGRES_PASSWORD": "pg-word",
    "REDIS_PASSWORD": "r-word",
    "FLOWER_PASSWORD": "f-word",
}


def listeners(pid):
    root = psutil.Process(pid)
    return [
        connection.laddr.ip
        for process in [root, *root.children(recursive=True)]
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]


def test_flower_shows_the_job_the_shard_and_the_progress_of_a_search(cluster, browser, redis):
    flower = cluster.start("flower", "--port", 0, FLOWER_UNAUTHENTICATED_API="1")
    address = flower_address(flower)
    assert listeners(flower.pid) == ["127.0.0.1"]
    cluster.start("scheduler")
    cluster.start("worker", "--concurrency", 1)
    with browser.new_page() as page:

        def shown(path, *patterns):
            page.goto(address + path, wait_until="networkidle")
            text = page.inner_text("body").replace("\n", "")  # Flower breaks names in two
            assert redis.password not in page.content()
            return all(re.search(pattern, text) for pattern in patterns)

        until(lambda: shown("", "panelforge@"), "the worker to be listed")
        search = "size = 3\ngenerations = 5000000\nearly_stop = false\nouter_folds = 0"
        job = cluster.submit(f"[search]\n{search}")
        wanted = (r"search\.\w+", f"job {job}, shard search/", r"generation [\d,]+/5,000,000")
        until(lambda: shown("tasks", *wanted), "the search's progress")
        name = cluster.status(job).workers[0]["name"]
        until(lambda: shown(f"worker/panelforge@{name}", "Pool"), "the worker's page")
        assert shown("broker", "(?i)broker")
        assert page.request.get(address + "api/workers").status == 401


def test_flower_will_not_listen_beyond_loopback_without_a_password(cluster):
    refusal = cluster.call("flower", "--address", "0.0.0.0", expect=2)
    assert "without a password" in refusal.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_up_runs_a_job_and_leaves_nothing_behind(site, undisturbed, stop):
    job = site.submit()
    path = f"{redis_program().parent}{os.pathsep}{os.environ['PATH']}"
    up = site.start("up", "--workers", 1, "--port", 0, PATH=path)
    flower_address(up)
    assert site.finish(job) == undisturbed()
    assert listeners(up.pid) == ["127.0.0.1"] * 2
    assert "already running" in site.call("up", expect=2, PATH=path).stderr
    settings = site.folder / ".panelforge" / "cluster.env"
    assert "PANELFORGE_BROKER=redis://" in settings.read_text()
    assert settings.stat().st_mode & 0o077 == 0
    children = psutil.Process(up.pid).children(recursive=True)
    os.killpg(up.pid, stop)
    until(lambda: all(gone(child.pid) for child in children), "every service to stop")
    assert up.wait() == (0 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in up.log.read_text()


def compose(tmp_path, variables):
    program = fetch("docker-compose") / "bin" / "docker-compose"
    options = ["--file", ROOT / "docker-compose.yml", "--env-file", os.devnull]
    return subprocess.run(
        [program, *options, "config", "--format", "json"],
        env={"HOME": str(tmp_path), **variables},
        capture_output=True,
        text=True,
    )


@pytest.fixture
def services(tmp_path):
    checked = compose(tmp_path, PASSWORDS)
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_compose_has_no_default_password(tmp_path, missing):
    checked = compose(tmp_path, PASSWORDS | {missing: ""})
    assert checked.returncode != 0
    assert missing in checked.stderr


def test_compose_is_valid_and_closed_to_the_network(services):
    assert set(services) == {"redis", "postgres", "migration", "scheduler", "worker", "flower"}
    for name, service in services.items():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert ("healthcheck" in service) == (name != "migration")
    assert not {"ports", "container_name"} & set(services["worker"]), "it could not be scaled"
    assert services["flower"]["environment"].items() >= services["worker"]["environment"].items()
    dockerfile = Path(services["worker"]["build"]["context"], "Dockerfile").read_text()
    assert re.findall(r"^USER (\S+)", dockerfile, re.MULTILINE) == ["panelforge"]


def test_compose_commands_and_health_checks_work_as_plain_processes(
    services, cluster, undisturbed, browser
):
    port = str(free_port())

    def here(name, words):
        """A container's own /tmp, port and network, moved to this test's."""
        alive = str(cluster.folder / f"{name}-alive")
        return [
            word.replace("/tmp/alive", alive).replace("5555", port).replace("0.0.0.0", "127.0.0.1")
            for word in words
        ]

    def healthy(name):
        kind, *words = here(name, services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else [sys.executable, *words[1:]]
        return subprocess.run(command, capture_output=True).returncode == 0

    cluster.call(*services["migration"]["command"])
    login = {"PANELFORGE_FLOWER_AUTH": services["flower"]["environment"]["PANELFORGE_FLOWER_AUTH"]}
    started = []
    for name in ("scheduler", "worker", "flower"):
        assert not healthy(name)
        started.append(cluster.start(*here(name, services[name]["command"]), **login))
    until(lambda: all(map(healthy, ("scheduler", "worker", "flower"))), "the health checks")
    assert cluster.finish(cluster.submit()) == undisturbed()

    address = f"http://127.0.0.1:{port}/"
    header = {"Authorization": "Basic " + base64.b64encode(b"panelforge:f-word").decode()}
    with browser.new_page() as stranger, browser.new_page(extra_http_headers=header) as user:
        for path in ("", "tasks", "metrics", "jobs"):
            assert stranger.request.get(address + path).status == 401
            assert user.request.get(address + path).status == 200
        assert user.request.post(address + "api/task/revoke/any").status == 403
    for process in started:
        process.terminate()
    assert [process.wait() for process in started] == [0, 0, 0]


def test_the_submission_script_on_slurm_workers_that_exit_when_idle(cluster):
    cluster.job()
    script = [sys.executable, ROOT / "examples" / "submit_job.py", "matrix.csv", "samples.csv"]
    submitting = cluster.spawn([*script, *shlex.split("label --seeds 2 --permutations 200")])
    until(lambda: submitting.poll() is not None or "No live worker" in submitting.log.read_text())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    slurm = {"PATH": path, "IDLE_SECONDS": "5", "TMPDIR": str(cluster.folder)}
    while submitting.poll() is None:  # as an array does, when one leaves too early
        assert cluster.spawn([ROOT / "examples" / "slurm_workers.sh"], **slurm).wait() == 0
    assert submitting.returncode == 0
    assert (cluster.folder / "results" / "seed-2" / "markers" / "markers.csv").exists()
