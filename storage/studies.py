"""Studies travel through the store, by content hash; each host maps a verified copy."""

import fcntl
import hashlib
import os
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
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
    if connection.execute(insert_new(connection, studies), row).rowcount:
        for position, chunk in enumerate(chunks):
            row = {"digest": study.digest, "position": position, "data": bytes(chunk)}
            connection.execute(study_chunks.insert(), row)


def drop_unused_study(connection: Connection, digest: str) -> None:
    unused = ~exists().where(jobs.c.study_digest == digest)
    connection.execute(studies.delete().where(studies.c.digest == digest, unused))


def cache_folder(store: Store, chosen: Path | None) -> Path:
    """A folder of the store's own, so that pruning it touches no other store's copies."""
    return (chosen or (store.file.parent if store.file else _user_cache())) / f"studies-{store.id}"


def _user_cache() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "panelforge")
    except RuntimeError:  # a container's user may have no home
        return Path(".panelforge").absolute()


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
        self._store, self._path = store, folder / f"{digest}.f64"
        self._verified: tuple[int, ...] | None = None
        with store.read() as connection:
            self._row = connection.execute(studies.select().where(studies.c.digest == digest)).one()
        try:
            cells = self._map()
        except OSError as error:
            # One host with a full disk would otherwise use up every attempt at a shard.
            log.warning("Cannot write to %s (%s); keeping the study in memory.", folder, error)
            memory = BytesIO()
            self._fetch(memory)
            cells = np.frombuffer(memory.getbuffer(), "<f8")
        self.study = Study.unpack(self._row.header, cells)

    def intact(self) -> bool:
        """Whether the file is as it was when verified. A map shows later changes too."""
        return self._verified is None or self._stamp() == self._verified

    def _map(self) -> NDArray[np.float64]:
        folder = self._path.parent
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # one worker fetches; the others find it done
            stamp = self._stamp()
            if stamp is None or not self._file_matches():
                if stamp:
                    log.warning("The local copy of the study is damaged; fetching it again.")
                prune_copies(self._store, folder)
                partial = folder / "fetching"
                try:
                    with partial.open("wb") as file:
                        self._fetch(file)
                    partial.replace(self._path)
                finally:
                    partial.unlink(missing_ok=True)
                stamp = self._stamp()
            # Copy-on-write, because numba would compile again for read-only arrays.
            cells = np.memmap(self._path, "<f8", mode="c")
        self._verified = stamp
        return cells

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _file_matches(self) -> bool:
        with self._path.open("rb") as file:
            content = hashlib.file_digest(file, lambda: hashlib.sha256(self._row.header))
        return bool(content.hexdigest() == self._row.digest)

    def _fetch(self, file: BinaryIO) -> None:
        content = hashlib.sha256(self._row.header)
        query = select(study_chunks.c.data).where(study_chunks.c.digest == self._row.digest)
        for position in range(self._row.chunks):
            with self._store.read() as connection:
                data = connection.scalar(query.where(study_chunks.c.position == position)) or b""
            content.update(data)
            file.write(data)
        if content.hexdigest() != self._row.digest:
            raise StoreError(f"The study {self._row.digest[:12]} is damaged in the store.")
