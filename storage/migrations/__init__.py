"""Alembic migrations, which run when a store is opened."""

import secrets
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, func, inspect, select

from panelforge.core.errors import InputError
from panelforge.storage import schema

_LOCK = 0x70616E656C  # any number that all processes agree on
_VERSION = Table(
    schema.VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True)
)


def is_current(connection: Connection) -> bool:
    return _exists(connection) and connection.scalar(_VERSION.select()) == schema.REVISION


def bring_up_to_date(connection: Connection) -> None:
    """Within the caller's transaction. Of processes that start together, one does the work."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        migrate(connection)
    elif _exists(connection):
        migrate(connection)
    else:
        _create(connection)


def _create(connection: Connection) -> None:
    """A new SQLite store. Loading Alembic would add 0.1 s to the first job in every folder."""
    schema.metadata.create_all(connection, checkfirst=False)
    _VERSION.create(connection)
    connection.execute(_VERSION.insert().values(version_num=schema.REVISION))
    connection.execute(schema.identity.insert().values(id=secrets.token_hex(6)))


def migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise InputError("A newer panelforge wrote this store; upgrade to open it.") from None


def _exists(connection: Connection) -> bool:
    return inspect(connection).has_table(schema.VERSION_TABLE)
