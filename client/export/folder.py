"""Write a job's results to a folder. Whatever is in their way is moved aside, never destroyed."""

import filecmp
import json
import os
import shutil
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from panelforge.client.terminal import note
from panelforge.core.errors import InputError
from panelforge.core.results import JobResults
from panelforge.core.shards import Document

_SUMMARY = Path("summary.json")
_DRAFT = ".panelforge-draft-"


def check_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that the results could not be written to."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"Cannot write results to {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write results to {folder}: {nearest} is not writable.")


def export(results: JobResults, folder: Path) -> None:
    """Files take their places only once all are written, with `summary.json` last."""
    from panelforge.client.export.spreadsheet import write_csv
    from panelforge.report.page import write_report

    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(folder)
    with TemporaryDirectory(prefix=f"{_DRAFT}{os.getpid()}-", dir=folder) as name:
        draft = Path(name)
        for table in results.table_names:
            write_csv(results.read_parts(table), _place(draft, f"{table}.csv"))
        for document, content in results.documents.items():
            if document.split("/")[1:2] not in (["summary"], ["figures"]):
                _write_json(content, _place(draft, f"{document}.json"))
        try:
            write_report(results, draft)
        finally:  # a fault in a figure should not cost the tables
            files = sorted(path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
            _write_json(_summary(results, files), draft / _SUMMARY)
            _publish(draft, folder, [*files, _SUMMARY])


def _remove_abandoned_drafts(folder: Path) -> None:
    """An export that was killed leaves its half-written tables behind."""
    from panelforge.worker.processes import has_died, process_name

    for draft in folder.glob(f"{_DRAFT}*"):
        pid = draft.name.removeprefix(_DRAFT).partition("-")[0]
        if pid.isdecimal() and has_died(process_name(int(pid))):
            shutil.rmtree(draft, ignore_errors=True)


def _summary(results: JobResults, files: list[Path]) -> Document:
    return {
        "job": results.job,
        **results.summaries,
        "spec": results.spec,
        "study": results.study,
        "environment": results.environment,
        "files": [path.as_posix() for path in files],
    }


def _publish(draft: Path, folder: Path, files: list[Path]) -> None:
    earlier = [path for path in _earlier_files(folder) if path not in files]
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


def _earlier_files(folder: Path) -> list[Path]:
    """What the last export to this folder wrote."""
    try:
        summary = json.loads((folder / _SUMMARY).read_bytes())
        paths = [Path(name) for name in summary["files"]] if "job" in summary else []
    except (OSError, ValueError, KeyError, TypeError):
        return []
    inside = folder.resolve()
    return [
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
    with path.open("w", encoding="utf-8") as file:
        json.dump(content, file, indent=2, ensure_ascii=False, allow_nan=False)
        file.write("\n")
