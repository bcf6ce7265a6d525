"""Real servers and a real browser for the tests, found on PATH or fetched from conda-forge.

Tests kill and freeze these servers, so they are always the tests' own: on loopback, with a
password, in a scratch folder. Without one, a test fails under CI and is skipped elsewhere.
"""

import asyncio
import fcntl
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest


def until(condition, what="the condition", seconds=180):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.05)
    return found


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def free_port():
    """Below the ephemeral range, where no outgoing connection can take it during a restart."""
    while True:
        port = 15_000 + secrets.randbelow(17_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def fetch(package):
    """The folder of a conda-forge package, installed once for all test runs."""
    from rattler import VirtualPackage, install, solve

    async def get():
        records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=prefix, show_progress=False)

    # Not under the home folder: when root runs the tests, PostgreSQL runs as someone else.
    tools = Path(tempfile.gettempdir(), f"panelforge-test-tools-{os.getuid()}")
    tools.mkdir(mode=0o755, exist_ok=True)
    assert tools.stat().st_uid == os.getuid(), f"{tools} belongs to another user"
    prefix = tools / package
    with (tools / f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            try:
                with ThreadPoolExecutor() as pool:  # a browser's event loop may hold this thread
                    pool.submit(asyncio.run, get()).result()
            except Exception as error:
                unavailable(f"{package} is not installed and could not be fetched: {error}")
            (prefix / "complete").touch()
    return prefix


def redis_program():
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    return Path(found) if found else fetch("valkey-server") / "bin" / "valkey-server"


def signal_tree(pid, number):
    """Signal a process that a test started, and all its descendants."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


class Server:
    process = None

    def __init__(self, host="127.0.0.1"):
        self.host, self.password = host, secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="panelforge-server-"))
        self.user = {}

    def __enter__(self):
        for _ in range(5):  # another process may take the port first
            self.port = free_port()
            if self._launch():
                return self
        raise AssertionError((self.folder / "log").read_text())

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        until(self._launch, "the server to start again")

    def stop(self):
        signal_tree(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _launch(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, **self.user
            )
        until(lambda: self.process.poll() is not None or self.answers(), "the server")
        return self.process.poll() is None


class Redis(Server):
    @property
    def url(self):
        return f"redis://:{self.password}@{self.host}:{self.port}/0"

    def command(self):
        options = ["--bind", self.host, "--port", str(self.port), "--save", ""]
        return [redis_program(), *options, "--requirepass", self.password]

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, socket_timeout=5)

    def answers(self):
        import redis

        with self.client() as client, suppress(redis.RedisError):
            return client.ping()


class Postgres(Server):
    def __init__(self, host="127.0.0.1", *, durable=False):
        super().__init__(host)
        self.durable = durable
        (self.folder / "password").write_text(self.password)
        if os.getuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        installed = shutil.which("initdb")
        if not (installed and self._initialise(Path(installed).resolve().parent)):
            assert self._initialise(fetch("postgresql") / "bin"), "initdb failed"
        (self.folder / "data" / "pg_hba.conf").write_text("host all all samenet scram-sha-256\n")

    def _initialise(self, programs):
        self.programs = programs
        options = ["-U", "panelforge", "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync"]
        command = [programs / "initdb", "-D", "data", "-A", "scram-sha-256", *options]
        try:
            subprocess.run(command, cwd=self.folder, capture_output=True, check=True, **self.user)
        except (OSError, subprocess.CalledProcessError):
            return False
        return True

    def command(self):
        options = [
            "-h",
            self.host,
            "-p",
            str(self.port),
            "-k",
            "",
            *([] if self.durable else ["-F"]),
        ]
        return [self.programs / "postgres", "-D", "data", *options]

    def stop(self):
        """An immediate shutdown: no checkpoint, so the next start recovers as from a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, database):
        return f"postgresql://panelforge:{self.password}@{self.host}:{self.port}/{database}"

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def new_database(self):
        import psycopg

        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def browser():
    """Playwright's `Browser`."""
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'store.sqlite'}"
    return request.getfixturevalue("postgres").new_database()
