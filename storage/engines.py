"""From a store's setting to an engine: what differs between SQLite and PostgreSQL on connecting."""

import json
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from panelforge.core.errors import InputError

_ADVICE = (
    "The store must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE, "
    "with any special character in the password percent-encoded, such as %40 for @."
)
_POSTGRES_CONNECTION = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "application_name": "panelforge",
    "client_encoding": "utf8",  # or a SQL_ASCII database would answer in bytes
}
# A process that is frozen or cut off inside a transaction must not keep its locks.
_POSTGRES_SESSION = (
    "idle_in_transaction_session_timeout = '30s'",
    "tcp_keepalives_idle = 30",
    "tcp_keepalives_interval = 5",
    "extra_float_digits = 3",
)


def parse_location(location: str) -> URL:
    """A refusal never repeats the location, which may hold a password."""
    try:
        is_url = ":" in location or "=" in location
        is_path = location.startswith(("/", "./")) or not is_url
        url = URL.create("sqlite", database=location) if is_path else make_url(location)
    except (ArgumentError, ValueError):
        raise InputError(_ADVICE) from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))
    # After a bare @ in a password, the rest of it would be taken for the host.
    from_password = location.partition("://")[2].partition(":")[2]
    unclear = from_password.count("@") > 1 or "@" in f"{url.host}{url.database}"
    if backend in ("postgresql", "postgres") and not unclear:
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_CONNECTION, **url.query})
    raise InputError(_ADVICE)


def _engine(url: URL, **options: Any) -> Engine:
    serialize = partial(json.dumps, allow_nan=False)
    try:
        return create_engine(url, json_serializer=serialize, hide_parameters=True, **options)
    except ArgumentError:
        raise InputError(_ADVICE) from None


def sqlite_engine(url: URL) -> Engine:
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


def postgres_engine(url: URL) -> Engine:
    # Connections are what limits a cluster's size, so a process keeps only one open.
    engine = _engine(url, pool_size=1, max_overflow=8)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        # A pooler such as PgBouncer makes up the process id that it greets a client with.
        (server_pid,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        record.info["pooled"] = server_pid != connection.info.backend_pid
        if record.info["pooled"]:
            connection.prepare_threshold = None
        else:
            connection.execute("; ".join(f"SET {setting}" for setting in _POSTGRES_SESSION))
        connection.commit()

    return engine


def begin_postgres(connection: Connection) -> None:
    """Behind a pooler each transaction may get another session, and must leave nothing in it."""
    if connection.info["pooled"]:
        connection.exec_driver_sql("; ".join(f"SET LOCAL {item}" for item in _POSTGRES_SESSION))
