"""A local helper process. It loads the libraries, then works on the job that it is told of."""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from pkgutil import resolve_name
from queue import SimpleQueue

from panelforge.core.errors import PanelforgeError
from panelforge.scheduler.settings import Settings
from panelforge.worker.threads import ONE_THREAD


class Helper(subprocess.Popen[bytes]):
    def __init__(self, settings: Settings, analyses: Iterable[str]) -> None:
        """`analyses` are the `module:Class` of those that the job has."""
        # The path is passed on for a notebook that has added to its own.
        variables = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        super().__init__(
            [sys.executable, "-P", "-m", __name__, *analyses],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=os.environ | settings.variables() | ONE_THREAD | variables,
        )

    def assign(self, job_id: str) -> None:
        assert self.stdin is not None
        with suppress(BrokenPipeError):  # its death is noticed like any other
            self.stdin.write(job_id.encode())

    def end(self) -> None:
        with self:
            self.kill()


def _listen(job_ids: SimpleQueue[str]) -> None:
    # Only the parent holds the other end of standard input, however it ends.
    while told := os.read(0, 256):
        job_ids.put(told.decode())
    os._exit(0)


def main(analyses: list[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    job_ids: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(job_ids,), daemon=True).start()
    gc.set_threshold(100_000)  # the libraries' objects all last

    from panelforge.storage.database import Store
    from panelforge.worker.runner import Runner

    # The slow imports come before the first claim, so that no shard waits for them.
    for analysis in analyses:
        resolve_name(analysis)
    try:
        job_id, settings = job_ids.get(), Settings.load()
        Runner(Store(settings.store, create=False), settings).work_on(job_id)
    except PanelforgeError as error:
        sys.exit(f"A local worker stopped. {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
