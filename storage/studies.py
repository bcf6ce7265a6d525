"""Studies travel through the store, by content hash; each host maps a verified copy."""

import fcntl
import hashlib
import os
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, exists, select

from panelforge.formats.study import Study
from panelforge.storage.database import Store, StoreError, insert_new, log
from panelforge.storage.schema import jobs, studies, study_chunks

_CHUNK_BYTES = 4 << 20


def put_study(connection: Connection, study: Study) -> None:
    header, matrices = study.pack()
    chunks = [
        cells[start : start + _CHUNK_BYTES]
        for cells in (matrix.data.cast("B") for matrix in matrices)
        for start in range(0, len(cells), _CHUNK_BYTES)
    ]
    row = {"digest": study.digest, "header": header, "chunks": len(chunks)}
    if connection.execute(insert_new(connection, studies).returning(studies.c.digest), row).all():
        for position, chunk in enumerate(chunks):
            row = {"digest": study.digest, "position": position, "data": bytes(chunk)}
            connection.execute(study_chunks.insert(), row)


def drop_unused_study(connection: Connection, digest: str) -> None:
    unused = ~exists().where(jobs.c.study_digest == digest)
    connection.execute(studies.delete().where(studies.c.digest == digest, unused))


def cache_folder(store: Store, chosen: Path | None) -> Path:
    """A folder of the store's own, so that pruning it touches no other store's copies."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "panelforge"
    return (chosen or (store.file.parent if store.file else home)) / f"studies-{store.id}"


def prune_copies(store: Store, folder: Path) -> None:
    """Remove this host's copies of studies whose jobs have all been deleted."""
    copies = list(folder.glob("*.f64"))
    with store.read() as connection:
        kept = set(connection.scalars(select(studies.c.digest)))
    for path in copies:
        if path.stem not in kept:
            path.unlink(missing_ok=True)


class StudyCopy:
    """A study on a memory-mapped file, whose pages all the workers of a host share."""

    def __init__(self, store: Store, digest: str, folder: Path) -> None:
        with store.read() as connection:
            row = connection.execute(studies.select().where(studies.c.digest == digest)).one()
        self._path = folder / f"{digest}.f64"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # one worker fetches; the others find it done
            if not self._matches(row.header, digest):
                if self._path.exists():
                    log.warning("The local copy of the study is damaged; fetching it again.")
                prune_copies(store, folder)
                self._fetch(store, digest, row.chunks)
                if not self._matches(row.header, digest):
                    raise StoreError(f"The study {digest[:12]} is damaged in the store.")
            # Copy-on-write, because numba would compile again for read-only arrays.
            self.study = Study.unpack(row.header, np.memmap(self._path, "<f8", mode="c"))

    def intact(self) -> bool:
        """Whether the file is as it was when verified. A map shows later changes too."""
        return self._stamp() == self._verified

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _matches(self, header: bytes, digest: str) -> bool:
        self._verified = self._stamp()
        if self._verified is None:
            return False
        with self._path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(header)).hexdigest() == digest

    def _fetch(self, store: Store, digest: str, chunks: int) -> None:
        partial = self._path.with_name("fetching")
        query = select(study_chunks.c.data).where(study_chunks.c.digest == digest)
        try:
            with partial.open("wb") as file:
                for position in range(chunks):
                    with store.read() as connection:
                        data = connection.scalar(query.where(study_chunks.c.position == position))
                    file.write(data or b"")
            partial.replace(self._path)
        finally:
            partial.unlink(missing_ok=True)
