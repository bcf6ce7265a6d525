"""Naming worker processes, and telling when one that this process can see has died."""

import os
import signal
import socket
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


@cache
def host_name() -> str:
    """Names a set of process ids. Containers and cloned machines may share a host name, so on
    Linux it ends with a mark of the running kernel and the PID namespace.
    """
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        namespace = Path("/proc/self/ns/pid").readlink()
    except OSError:
        return socket.gethostname()
    return f"{socket.gethostname()}-{zlib.crc32(f'{boot}{namespace}'.encode()):08x}"


def process_name(pid: int | None = None) -> str:
    return f"{host_name()}:{pid or os.getpid()}"


def has_died(name: str) -> bool:
    """Any other process is known dead only when its lease runs out."""
    host, _, pid = name.rpartition(":")
    if host != host_name():
        return False
    try:
        os.kill(int(pid), 0)  # unlike /proc, which may be another namespace's or hide other users
    except ProcessLookupError:
        return True
    except PermissionError:
        return False
    with suppress(psutil.Error):
        return bool(psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE)
    return False


def describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its process was killed (SIGKILL), which usually means that memory ran out"
    if status < 0:
        return f"its process crashed ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
