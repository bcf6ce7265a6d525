"""Connections, transactions and the clock, alike on SQLite and PostgreSQL.

A `Store` may be shared by threads but not by processes. A transaction either happens whole or
not at all, and a driver's error leaves here as one of ours, with no password in it.
No statement uses RETURNING, which the SQLite of RHEL 9 lacks.
"""

import logging
import time
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Double, Table
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from panelforge.core.errors import InputError, PanelforgeError
from panelforge.storage import engines, migrations, schema

log = logging.getLogger("panelforge")
Result = TypeVar("Result")

# Connection faults, deadlocks, shutdowns, too many clients, a session cut for stalling.
_PASSING_STATES = ("08", "40", "57", "53300", "25P03")
_REFUSALS = (
    *("password", "authentication failed", "certificate", "pg_hba.conf"),
    *("does not exist", "no such database", "invalid connection option", "invalid sslmode"),
)
_POSTGRES_PLACE = """SELECT system_identifier, oid, current_setting('port')
FROM pg_control_system(), pg_database WHERE datname = current_database()"""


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
        url = engines.parse_location(location)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.name = str(self.file or f"postgresql://{url.host or ''}/{url.database or ''}")
        if self.file and not self.file.exists():
            if not create:
                raise NoStoreError(
                    f"There is no store at {self.name}. Run from the folder where the job was "
                    "submitted, or name the store with --store or PANELFORGE_STORE."
                )
            self.file.parent.mkdir(parents=True, exist_ok=True)
        self.engine = engines.sqlite_engine(url) if self.file else engines.postgres_engine(url)
        weakref.finalize(self, self.engine.dispose)
        with self.read() as connection:
            current = migrations.is_current(connection)
        if not current:
            with self.write() as connection:
                migrations.bring_up_to_date(connection)
        self.id = self._identify()
        """Names the store's queues and caches, so that several stores can share one Redis."""

    def check_not_replaced(self) -> None:
        """For a service, which would go on using queues that nobody else does."""
        if (self.file and not self.file.exists()) or self._identify() != self.id:
            raise PanelforgeError(
                f"The store ({self.name}) has been removed, or replaced by another. "
                "Start this service again."
            )

    def _identify(self) -> str:
        """A copy has the same rows as its original, so where they are kept counts too."""
        with self.read() as connection:
            mark = connection.execute(schema.identity.select()).scalar_one()
            if self.file:
                place = [self.file.stat().st_ino]
            else:
                place = list(connection.exec_driver_sql(_POSTGRES_PLACE).one())
        return f"{mark}-{zlib.crc32(str(place).encode()):08x}"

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
                else:
                    engines.begin_postgres(connection)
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
        refused = code == "SQLITE_NOTADB" or (not code and any(s in reason for s in _REFUSALS))
        if (uncoded and not refused) or code.startswith(("SQLITE_BUSY", *_PASSING_STATES)):
            return StoreUnavailableError(f"Cannot reach the store ({self.name}): {reason}")
        kind = WrongStoreError if refused else StoreError
        return kind(f"The store ({self.name}) reports: {reason}")


def insert_new(connection: Connection, table: Table) -> Any:
    """An INSERT that skips a row whose key is already there, as its `rowcount` tells."""
    if connection.dialect.name == "sqlite":
        return table.insert().prefix_with("OR IGNORE")
    from sqlalchemy.dialects.postgresql import insert

    return insert(table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)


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
