"""Connections, transactions and the clock, alike on SQLite and PostgreSQL.

A `Store` may be shared by threads but not by processes. A transaction either happens whole or
not at all, and a driver's error leaves here as one of ours, with no password in it.
"""

import json
import logging
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, make_url
from sqlalchemy import inspect as inspect_database
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from panelforge.core.errors import InputError, PanelforgeError
from panelforge.storage import schema

log = logging.getLogger("panelforge")
Result = TypeVar("Result")

# Connection faults, deadlocks, shutdowns, too many clients, a session cut for stalling.
_PASSING_STATES = ("08", "40", "57", "53300", "25P03")
_REFUSALS = ("password", "does not exist", "pg_hba.conf")
_POSTGRES_CONNECTION = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "application_name": "panelforge",
}


class StoreError(PanelforgeError):
    """The store refused an operation, which left it unchanged."""


class StoreUnavailableError(StoreError):
    """An outage: the same operation may succeed later."""


class WrongStoreError(StoreError, InputError):
    """The setting names something that is no store, or a login that is refused."""


class NoStoreError(InputError):
    """The SQLite file does not exist, and the caller had no job to put in a new one."""


class Now(FunctionElement[float]):
    """The database's clock, the only one that all hosts agree on."""

    type = Double()
    inherit_cache = True


@compiles(Now)
def _compile_now(element: Now, compiler: Any, **options: Any) -> str:
    if compiler.dialect.name == "sqlite":
        return "((julianday('now') - 2440587.5) * 86400.0)"
    return "date_part('epoch', statement_timestamp())"


class Store:
    def __init__(self, location: str, *, create: bool = True) -> None:
        """Open a store and bring its schema up to date."""
        url = _parse(location)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.name = str(self.file or f"postgresql://{url.host or ''}/{url.database or ''}")
        if self.file and not self.file.exists():
            if not create:
                raise NoStoreError(
                    f"There is no store at {self.name}. Run from the folder where the job was "
                    "submitted, or name the store with --store or PANELFORGE_STORE."
                )
            self.file.parent.mkdir(parents=True, exist_ok=True)
        self.engine = _sqlite_engine(url) if self.file else _postgres_engine(url)
        weakref.finalize(self, self.engine.dispose)
        if self._revision() != schema.REVISION:
            from panelforge.storage.migrations import upgrade

            with self.write() as connection:
                upgrade(connection)
        with self.read() as connection:
            # Names the store's queues, so that several stores can share one Redis.
            self.id: str = connection.execute(schema.identity.select()).scalar_one()

    def read(self) -> AbstractContextManager[Connection]:
        """Keep it short: on SQLite a reader holds up writers."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        # A SQLite transaction that starts as a reader fails at once when it cannot upgrade.
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                if self.file:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            raise self._explain(getattr(error, "orig", error)) from None

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
        reason = str(error).partition("\n")[0]
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "53100"):
            return StoreError(
                f"The disk that holds the store ({self.name}) is full or over quota. Finished "
                "work is safe: free some space, then run or resume the job."
            )
        driver = self.engine.dialect.loaded_dbapi
        kinds = (driver.OperationalError, driver.InterfaceError)
        # A lost connection has no code. Nor has a refused login, which waiting would not mend.
        uncoded = not code and not self.file and isinstance(error, kinds)
        refused = code == "SQLITE_NOTADB" or (uncoded and any(s in reason for s in _REFUSALS))
        if (uncoded and not refused) or code.startswith(("SQLITE_BUSY", *_PASSING_STATES)):
            return StoreUnavailableError(f"Cannot reach the store ({self.name}): {reason}")
        kind = WrongStoreError if refused else StoreError
        return kind(f"The store ({self.name}) reports: {reason}")

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not inspect_database(connection).has_table(schema.VERSION_TABLE):
                return None
            query = f"SELECT version_num FROM {schema.VERSION_TABLE}"
            return connection.exec_driver_sql(query).scalar()


def insert_new(connection: Connection, table: Table) -> Any:
    """An INSERT that skips a row whose key is already there."""
    if connection.dialect.name == "sqlite":
        return table.insert().prefix_with("OR IGNORE")
    from sqlalchemy.dialects.postgresql import insert

    return insert(table).on_conflict_do_nothing()


def patiently(action: Callable[[], Result], check: Callable[[], object] = lambda: None) -> Result:
    """Repeat `action` until an outage ends, or until `check` raises."""
    pause = 0.1
    while True:
        try:
            return action()
        except StoreUnavailableError as error:
            if pause == 0.2:  # one failure is only a stale connection
                log.warning("%s. Trying again until it is back.", error)
        check()
        time.sleep(pause)
        pause = min(2 * pause, 2.0)


def _parse(location: str) -> URL:
    advice = (
        "The store must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with any special character in the password percent-encoded."
    )
    try:
        is_url = ":" in location or "=" in location
        is_path = location.startswith(("/", "./")) or not is_url
        url = URL.create("sqlite", database=location) if is_path else make_url(location)
    except (ArgumentError, ValueError):
        raise InputError(advice) from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))
    if backend in ("postgresql", "postgres") and "@" not in f"{url.host}{url.database}":
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_CONNECTION, **url.query})
    raise InputError(advice)


def _engine(url: URL, **options: Any) -> Engine:
    serialize = partial(json.dumps, allow_nan=False)
    return create_engine(url, json_serializer=serialize, hide_parameters=True, **options)


def _sqlite_engine(url: URL) -> Engine:
    # The rollback journal is kept: WAL can lose commits before SQLite 3.51.3, and needs shared
    # memory, which the network home folders of clusters do not give.
    engine = _engine(url, connect_args={"timeout": 20, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = FAST")
        if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
            connection.execute("PRAGMA page_size = 16384")
            connection.execute("PRAGMA auto_vacuum = FULL")  # deleting a job frees its space

    return engine


def _postgres_engine(url: URL) -> Engine:
    # Connections are what limits a cluster's size, so a process keeps only one open.
    engine = _engine(url, pool_size=1, max_overflow=8)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        # A process that is frozen or cut off inside a transaction must not keep its locks.
        connection.execute(
            "SET idle_in_transaction_session_timeout = '30s'; SET tcp_keepalives_idle = 30; "
            "SET tcp_keepalives_interval = 5; SET extra_float_digits = 3"
        )
        connection.commit()

    return engine
