"""A local helper process: `python -m panelforge.worker.helper JOB`."""

import os
import signal
import sys
import threading
from pkgutil import resolve_name


def _die_with_parent() -> None:
    # Only the parent holds the other end of standard input, however it ends.
    os.read(0, 1)
    os._exit(0)


def main(job_id: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_die_with_parent, daemon=True).start()

    from panelforge.core.errors import PanelforgeError
    from panelforge.scheduler.settings import Settings
    from panelforge.storage import jobs
    from panelforge.storage.database import Store
    from panelforge.tasks.spec import JobSpec
    from panelforge.worker.runner import Runner

    try:
        settings = Settings.load()
        store = Store(settings.store, create=False)
        # The slow imports come before the first claim, so that no shard waits for them.
        for table in JobSpec.parse(jobs.definition(store, job_id).spec).analyses.values():
            resolve_name(table.analysis)
        Runner(store, settings).work_on(job_id)
    except PanelforgeError as error:
        sys.exit(f"A local worker stopped. {error}")


if __name__ == "__main__":
    main(sys.argv[1])
