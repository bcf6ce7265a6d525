"""Naming worker processes, and telling when one on this host has died."""

import os
import signal
import socket

import psutil


def process_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def has_died(name: str) -> bool:
    """Only a process of this host can be known dead before its lease runs out."""
    host, _, pid = name.rpartition(":")
    if host != socket.gethostname():
        return False
    try:
        return bool(psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "its process was killed (SIGKILL), which usually means that memory ran out"
    if status < 0:
        return f"its process crashed ({signal.strsignal(-status)})"
    return f"its process exited with status {status}"
