"""Real servers and a real browser for the tests, found on PATH or fetched.

Tests kill and freeze these servers, so they are always the tests' own: on loopback, with a
password, in a scratch folder. Without one, a test fails under CI and is skipped elsewhere.
"""

import asyncio
import fcntl
import os
import pwd
import re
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
from types import SimpleNamespace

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


def _install_once(package, install):
    """The folder that `install` fills, once for all test runs."""
    # Not under the home folder: when root runs the tests, PostgreSQL runs as someone else.
    tools = Path(tempfile.gettempdir(), f"panelforge-test-tools-{os.getuid()}")
    tools.mkdir(mode=0o755, exist_ok=True)
    assert tools.stat().st_uid == os.getuid(), f"{tools} belongs to another user"
    prefix = tools / package
    with (tools / f"{package}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            try:
                install(prefix)
            except Exception as error:
                unavailable(f"{package} is not installed and could not be fetched: {error}")
            (prefix / "complete").touch()
    return prefix


def fetch(package):
    """The folder of a conda-forge package."""
    from rattler import VirtualPackage, install, solve

    async def get(prefix):
        records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
        await install(records, target_prefix=prefix, show_progress=False)

    def get_on_a_thread(prefix):  # a browser's event loop may hold this one
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, get(prefix)).result()

    return _install_once(package, get_on_a_thread)


def _unpack_pgbouncer(prefix):
    """conda-forge has none. Unpacking the system's package needs no root and starts no service."""

    def run(*command):
        return subprocess.run(
            command, cwd=prefix, capture_output=True, text=True, check=True
        ).stdout

    (prefix / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    own = ["-o", f"Dir::State::Lists={prefix / 'lists'}", "-o", f"Dir::Cache={prefix}"]
    run("apt-get", *own, "update")
    needs = run("apt-cache", *own, "depends", "pgbouncer")
    libraries = re.findall(r"Depends: (lib(?:event|c-?ares)\S*)", needs)
    run("apt-get", *own, "download", "pgbouncer", *libraries)
    for archive in prefix.glob("*.deb"):
        run("dpkg-deb", "--extract", archive, prefix)
    shutil.rmtree(prefix / "lists")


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

    def __init__(self, host="127.0.0.1", *, certificates=None):
        self.host, self.password, self.certificates = host, secrets.token_hex(12), certificates
        self.folder = Path(tempfile.mkdtemp(prefix="panelforge-server-"))
        self.user = {}
        if certificates:
            shutil.copy(certificates.server, self.folder / "server.pem")
            (self.folder / "server.pem").chmod(0o600)

    def _give_up_root(self):
        """PostgreSQL and PgBouncer refuse to run as root."""
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, *self.folder.iterdir()):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)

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
        address = f":{self.password}@{self.host}:{self.port}/0"
        if self.certificates:
            return f"rediss://{address}?ssl_ca_certs={self.certificates.authority}"
        return f"redis://{address}"

    def command(self):
        options = ["--bind", self.host, "--port", str(self.port), "--save", ""]
        if self.certificates:
            options += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            options += ["--tls-cert-file", "server.pem", "--tls-key-file", "server.pem"]
        return [redis_program(), *options, "--requirepass", self.password]

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, socket_timeout=5)

    def answers(self):
        import redis

        with self.client() as client, suppress(redis.RedisError):
            return client.ping()


class Postgres(Server):
    def __init__(self, host="127.0.0.1", *, durable=False, certificates=None):
        super().__init__(host, certificates=certificates)
        self.durable = durable
        (self.folder / "password").write_text(self.password)
        self._give_up_root()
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
        if self.certificates:
            pem = self.folder / "server.pem"
            options += ["--ssl=on", f"--ssl_cert_file={pem}", f"--ssl_key_file={pem}"]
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

    def new_database(self, options=""):
        import psycopg

        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


class PgBouncer(Server):
    """In transaction mode, with two connections to each database."""

    def __init__(self, postgres):
        super().__init__()
        self.postgres = postgres
        (self.folder / "users").write_text(f'"panelforge" "{postgres.password}"\n')
        self._give_up_root()

    def url_for(self, direct):
        return direct.replace(f":{self.postgres.port}/", f":{self.port}/")

    def command(self):
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={self.postgres.host} port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = {self.host}\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        if installed := shutil.which("pgbouncer"):
            return [installed, "pgbouncer.ini"]
        prefix = _install_once("pgbouncer", _unpack_pgbouncer)
        libraries = os.pathsep.join(map(str, prefix.glob("usr/lib/*-linux-*")))
        return [
            "env",
            f"LD_LIBRARY_PATH={libraries}",
            prefix / "usr/sbin/pgbouncer",
            "pgbouncer.ini",
        ]

    def answers(self):
        import psycopg

        url = self.url_for(self.postgres.url("postgres"))
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True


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


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """An `authority`, the `server` 127.0.0.1's key and certificate, and a `stranger` authority."""
    import trustme

    folder, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    made = {
        "authority": authority.cert_pem,
        "server": authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem,
        "stranger": trustme.CA().cert_pem,
    }
    for name, pem in made.items():
        pem.write_to_path(folder / name)
    return SimpleNamespace(**{name: folder / name for name in made})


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
