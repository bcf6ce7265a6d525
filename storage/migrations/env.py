"""What Alembic runs for `upgrade`."""

from alembic import context

from panelforge.storage.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
