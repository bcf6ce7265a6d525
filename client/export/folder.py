"""Write a job's results to a folder. Whatever is in their way is moved aside, never destroyed."""

import filecmp
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

from panelforge.client.export import locks
from panelforge.client.terminal import note
from panelforge.core.errors import InputError, PanelforgeError
from panelforge.core.results import JobResults
from panelforge.core.shards import Document

_SUMMARY = Path("summary.json")
_LOCK = ".panelforge-lock"
_DRAFT = ".panelforge-draft-"


def check_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that the results could not be written to."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"Cannot write results to {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write results to {folder}: {nearest} is not writable.")


def export(results: JobResults, folder: Path) -> None:
    """Files take their places only once all are written, with `summary.json` last.

    Exports to one folder may overlap: each has a draft of its own, and they publish in turn.
    """
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _new_draft(folder) as draft:
        files, fault = write_tables(results, draft), None
        try:
            files += _write_report(results, draft)
        except Exception as error:  # a fault in a figure should not cost the tables
            fault = error
        with locks.holding(folder / _LOCK):
            job, earlier = _last_export(folder)
            # If there is no new report, one of this same job is still right.
            same_job = fault and job == results.job
            kept = [path for path in earlier if same_job and path not in files]
            _write_json(_summary(results, sorted(files + kept)), draft / _SUMMARY)
            outdated = [path for path in earlier if path not in files + kept]
            _publish(draft, folder, [*files, _SUMMARY], outdated)
    if fault:
        raise PanelforgeError(
            f"The tables are in {folder}, but the report could not be written: "
            f"{type(fault).__name__}: {fault}"
        ) from fault


def write_tables(results: JobResults, folder: Path) -> list[Path]:
    """Write each table and each document, such as a model, and return their paths in `folder`."""
    from panelforge.client.export.spreadsheet import write_csv

    files = []
    for table in results.table_names:
        files.append(Path(f"{table}.csv"))
        write_csv(results.read_parts(table), _place(folder, files[-1]))
    for document, content in results.documents.items():
        if document.split("/")[1:2] not in (["summary"], ["figures"]):
            files.append(Path(f"{document}.json"))
            _write_json(content, _place(folder, files[-1]))
    return files


def _write_report(results: JobResults, draft: Path) -> list[Path]:
    """In a folder apart, so that nothing of a half-written report is published."""
    from panelforge.report.page import write_report

    apart = draft / ".report"
    apart.mkdir()
    write_report(results, apart)
    files = sorted(path.relative_to(apart) for path in apart.rglob("*") if path.is_file())
    for path in files:
        (apart / path).rename(_place(draft, path))
    return files


@contextmanager
def _new_draft(folder: Path) -> Iterator[Path]:
    """Also clears away the drafts of exports that were killed."""
    with ExitStack() as stack:
        with locks.holding(folder / _LOCK):
            for other in folder.glob(f"{_DRAFT}*"):
                if locks.is_free(other / _LOCK):
                    shutil.rmtree(other, ignore_errors=True)
            draft = Path(mkdtemp(prefix=_DRAFT, dir=folder))
            stack.callback(shutil.rmtree, draft, ignore_errors=True)
            stack.enter_context(locks.holding(draft / _LOCK))
        yield draft


def _summary(results: JobResults, files: list[Path]) -> Document:
    return {
        "job": results.job,
        "name": results.name,
        **results.summaries,
        "spec": results.spec,
        "study": results.study,
        "environment": results.environment,
        "files": [path.as_posix() for path in files],
    }


def _publish(draft: Path, folder: Path, files: list[Path], earlier: list[Path]) -> None:
    for path in files:
        (draft / path).stat()  # nothing is moved aside for a draft that has lost a file
    blocking = [up for path in files for up in path.parents if (folder / up).is_file()]
    changed = [path for path in files if not _same(draft / path, folder / path)]
    in_the_way = dict.fromkeys([*earlier, *blocking, *changed])
    if displaced := [path for path in in_the_way if os.path.lexists(folder / path)]:
        candidates = (folder / f"previous-{number}" for number in count(1))
        aside = next(path for path in candidates if not os.path.lexists(path))
        for path in displaced:
            (folder / path).rename(_place(aside, path))
        for path in earlier:
            for parent in (folder / up for up in path.parents[:-1]):
                if parent.is_dir() and not parent.is_symlink() and not any(parent.iterdir()):
                    parent.rmdir()
        note(f"Moved {len(displaced)} earlier file(s) aside, to {aside}.")
    for path in changed:
        (draft / path).rename(_place(folder, path))


def _last_export(folder: Path) -> tuple[str | None, list[Path]]:
    """The job that was last exported to this folder, and the files that are left of it."""
    try:
        summary = json.loads((folder / _SUMMARY).read_bytes())
        job, paths = summary["job"], [Path(name) for name in summary["files"]]
    except (OSError, ValueError, KeyError, TypeError):
        return None, []
    inside = folder.resolve()
    return job, [
        path
        for path in paths
        if (inside / path).is_file() and not path.is_absolute() and ".." not in path.parts
    ]


def _same(new: Path, old: Path) -> bool:
    return old.is_file() and filecmp.cmp(new, old, shallow=False)


def _place(folder: Path, name: str | Path) -> Path:
    path = folder / name
    if not path.resolve().parent.is_dir():
        path.parent.mkdir(parents=True)
    return path


def _write_json(content: Document, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        json.dump(content, file, indent=2, ensure_ascii=False, allow_nan=False)
        file.write("\n")
