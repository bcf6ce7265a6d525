"""`panelforge up`: Redis, a scheduler, a worker and Flower, as children of one process."""

import fcntl
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from panelforge.client.terminal import note
from panelforge.core.errors import InputError
from panelforge.scheduler.broker import Broker
from panelforge.scheduler.settings import DEFAULT_STORE, Settings
from panelforge.storage.database import Store

_START_SECONDS = 60
_STOP_SECONDS = 20
_BAD_USAGE = 2

# Runs a command until it ends or standard input closes, which even kill -9 of `up` brings about.
_TETHER = 'exec 3<&0; "$@" </dev/null & child=$!; (read -r _ <&3; kill $child 2>&-) & wait $child'


class _Service:
    def __init__(self, name: str, command: Sequence[str], variables: dict[str, str]) -> None:
        self.name, self._command, self._variables = name, command, variables
        self._start()

    def _start(self) -> None:
        # In a session of its own, Ctrl-C does not reach it, so services stop in our order.
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "sh", *self._command],
            stdin=subprocess.PIPE,
            env=os.environ | self._variables,
            start_new_session=True,
        )

    def keep_up(self) -> None:
        if (status := self._process.poll()) is None:
            return
        self.close()
        if status == _BAD_USAGE:
            raise InputError(f"{self.name} could not start.")
        note(f"{self.name} ended with status {status}; starting it again.")
        self._start()

    def close(self) -> None:
        try:
            self._process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def bring_up(settings: Settings, flower_port: int) -> None:
    """Run until interrupted. Redis is started only when the settings name no broker."""
    folder = DEFAULT_STORE.parent.absolute()
    redis = None if settings.broker else _find_redis()
    store = Store(settings.store)
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        _take_folder(stack, folder)
        services = []

        def start(name: str, *command: str) -> None:
            service = _Service(name, command, settings.variables())
            services.append(stack.enter_context(closing(service)))

        if redis:
            port, password = _free_port(), secrets.token_hex(16)
            lines = (
                f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\nloglevel warning'
            )
            config = _write_private(stack, folder / "redis.conf", lines)
            start("Redis", redis, str(config))
            settings = replace(settings, broker=f"redis://:{password}@127.0.0.1:{port}/0")
        with closing(Broker(settings, store.id)) as broker:
            broker.await_answer(_START_SECONDS)
        ours = [sys.executable, "-P", "-m", "panelforge"]
        start("Flower", *ours, "flower", "--port", str(flower_port))
        start("The scheduler", *ours, "scheduler")
        start("The worker", *ours, "worker", "--concurrency", str(settings.slots()))
        exports = (
            f"export {name}={shlex.quote(value)}"
            for name, value in settings.variables().items()
            if value
        )
        script = _write_private(stack, folder / "cluster.env", "\n".join(exports))
        note(f"The cluster is up; Ctrl-C stops it. To use it from a shell: source {script}")
        while True:
            time.sleep(1)
            for service in services:
                service.keep_up()


def _take_folder(stack: ExitStack, folder: Path) -> None:
    try:
        lock = stack.enter_context((folder / "up.lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError("`panelforge up` is already running in this folder.") from None


def _find_redis() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise InputError(
            "`up` needs redis-server or valkey-server on the PATH (from apt, Homebrew or "
            "conda-forge), or the URL of a running one in PANELFORGE_BROKER."
        )
    return program


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _write_private(stack: ExitStack, path: Path, text: str) -> Path:
    """A file that holds a password: for the owner's eyes, and removed at the end."""
    path.unlink(missing_ok=True)
    path.touch(mode=0o600, exist_ok=False)
    stack.callback(path.unlink, missing_ok=True)
    path.write_text(text + "\n")
    return path
