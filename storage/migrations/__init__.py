"""Alembic migrations, which run when a store is opened."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, func, select

from panelforge.core.errors import InputError

_LOCK = 0x70616E656C  # any number that all processes agree on


def upgrade(connection: Connection) -> None:
    """Within the caller's transaction. Of processes that start together, one does the work."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise InputError("A newer panelforge wrote this store; upgrade to open it.") from None
