"""The Jobs pages. They read the store, which knows every job, and never Flower's events."""

import asyncio
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote, urlencode

from flower.views import BaseHandler
from tornado.iostream import StreamClosedError
from tornado.template import Loader, Template
from tornado.web import HTTPError, authenticated

from panelforge.client.dashboard.access import refuse_other_sites
from panelforge.client.export.folder import export
from panelforge.client.progress import describe_progress
from panelforge.core.errors import PanelforgeError
from panelforge.core.results import JobResults
from panelforge.scheduler.settings import Settings
from panelforge.storage import status
from panelforge.storage.database import Store
from panelforge.storage.jobs import DeletedError

JOBS_A_PAGE = 50
_HERE = Path(__file__).parent
_CHUNK_BYTES = 1 << 20
_MENU = '<ul class="app-nav navbar-nav">'
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"

# One thread, since matplotlib cannot draw on two, and pages should not queue behind downloads.
_WRITER = ThreadPoolExecutor(1)


def routes(settings: Settings) -> list[Any]:
    # Opened when first asked for, since Flower's own pages need no store.
    given = {"open_store": cache(partial(Store, settings.store, create=False))}
    return [
        (r"/jobs/?", _JobList, given),
        (r"/jobs/(\w+)", _OneJob, given),
        (r"/jobs/(\w+)/report\.html", _Report, given),
        (r"/jobs/(\w+)/results\.zip", _Archive, given),
        (r"/jobs/(\w+)/(.+)\.csv", _Table, given),
    ]


class Templates(Loader):
    """Flower's templates and ours, with a link to ours in its menu."""

    def _create_template(self, name: str) -> Template:
        folder = _HERE if name == "jobs.html" else Path(self.root)
        text = (folder / name).read_text(encoding="utf-8")
        if name == "navbar.html":
            text = text.replace(_MENU, _MENU + (_HERE / "menu.html").read_text(encoding="utf-8"))
        return Template(text, name=name, loader=self)


class _Page(BaseHandler):  # type: ignore[misc]
    def initialize(self, open_store: Callable[[], Store]) -> None:
        self.open_store = open_store

    async def get(self, *path: str) -> None:
        refuse_other_sites(self)
        self.set_header("Cache-Control", "no-store")
        try:
            await self.respond(*path)
        except DeletedError:
            self.set_status(404)
            self.show(problem=f"The store has no job {path[0]}.")
        except PanelforgeError as error:
            self.set_status(503)
            self.show(problem=str(error))

    get = authenticated(get)  # type: ignore[assignment]

    async def respond(self, *path: str) -> None:
        raise NotImplementedError

    def show(self, **content: object) -> None:
        blank: dict[str, object] = {"jobs": [], "tables": [], "listing": None, "problem": None}
        self.render(
            "jobs.html", describe_progress=describe_progress, quote=quote, **blank | content
        )

    def results(self, job_id: str) -> JobResults:
        from panelforge.storage.results import read_results

        if status.job_status(self.open_store(), job_id).state != "done":
            raise HTTPError(404, "This job is not done, so it has no results.")
        return read_results(self.open_store(), job_id)


class _JobList(_Page):
    async def respond(self, *path: str) -> None:
        text = self.get_argument("search", "", escape=False)
        page = min(max(self.get_argument("page", 1, type=int), 1), 10**9)
        self.show(**await asyncio.to_thread(self._read, text, page))

    def _read(self, text: str, page: int) -> dict[str, object]:
        store, skip = self.open_store(), (page - 1) * JOBS_A_PAGE
        jobs, found = status.search_statuses(store, text, skip, JOBS_A_PAGE)

        def link(number: int) -> str | None:
            exists = 0 <= (number - 1) * JOBS_A_PAGE < found
            return f"/jobs?{urlencode({'search': text, 'page': number})}" if exists else None

        shown = f"{skip + 1:,}–{skip + len(jobs):,} of {found:,}" if jobs else "No jobs"
        listing = {
            "search": text,
            "shown": shown,
            "previous": link(page - 1),
            "next": link(page + 1),
        }
        summaries = status.summaries(store, [job.id for job in jobs if job.state == "done"])
        return {"jobs": jobs, "summaries": summaries, "listing": listing}


class _OneJob(_Page):
    async def respond(self, *path: str) -> None:
        self.show(**await asyncio.to_thread(self._read, *path))

    def _read(self, job_id: str) -> dict[str, object]:
        job = status.job_status(self.open_store(), job_id)
        if job.state != "done":
            return {"jobs": [job], "summaries": {}}
        results = self.results(job_id)
        return {
            "jobs": [job],
            "summaries": {job_id: results.summaries},
            "tables": results.table_names,
        }


class _Download(_Page):
    media_type: str

    def make(self, results: JobResults, folder: Path, *table: str) -> Path:
        """Write the file in a scratch folder."""
        raise NotImplementedError

    async def respond(self, *path: str) -> None:
        job_id, *table = path
        with TemporaryDirectory(prefix="panelforge-") as folder:
            made = _WRITER.submit(lambda: self.make(self.results(job_id), Path(folder), *table))
            file = await asyncio.wrap_future(made)
            self.set_header("Content-Type", self.media_type)
            self.set_header("Content-Length", file.stat().st_size)
            self.set_header("Content-Security-Policy", _REPORT_POLICY)
            if file.suffix != ".html":
                name = quote(f"{job_id}-{file.name}")
                self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{name}")
            with file.open("rb") as content, suppress(StreamClosedError):
                while chunk := content.read(_CHUNK_BYTES):
                    self.write(chunk)
                    await self.flush()


class _Report(_Download):
    media_type = "text/html; charset=UTF-8"

    def make(self, results: JobResults, folder: Path, *table: str) -> Path:
        from panelforge.report.page import write_report

        write_report(results, folder)
        return folder / "report.html"


class _Archive(_Download):
    media_type = "application/zip"

    def make(self, results: JobResults, folder: Path, *table: str) -> Path:
        export(results, folder / "results")
        return Path(shutil.make_archive(str(folder / "results"), "zip", folder / "results"))


class _Table(_Download):
    media_type = "text/csv; charset=UTF-8"

    def make(self, results: JobResults, folder: Path, *table: str) -> Path:
        from panelforge.client.export.spreadsheet import write_csv

        (name,) = table
        if name not in results.table_names:
            raise HTTPError(404, "This job has no such table.")
        file = folder / f"{name.replace('/', '-')}.csv"
        write_csv(results.read_parts(name), file)
        return file
