"""Jobs have names, a worker can say why it cannot compute, and results have more outcomes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


_RESULT_COLUMNS: dict[str, dict[str, type[sa.types.TypeEngine[Any]]]] = {
    "predictions": {
        "risk_group": sa.Text,
        "event": sa.BigInteger,
        **dict.fromkeys(("probability", "time", "risk", "event_free", "value"), sa.Double),
    },
    "splits": dict.fromkeys(("c_index", "r2"), sa.Double),
    "measures": dict.fromkeys(("c_index", "r2"), sa.Double),
    "feature_scores": {"symbol": sa.Text},
}


def upgrade() -> None:
    for table, columns in _RESULT_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind()))
    op.add_column("workers", sa.Column("fault", sa.Text()))
    op.add_column("jobs", sa.Column("job_name", sa.Text(), nullable=False, server_default=""))
    jobs = sa.table("jobs", sa.column("serial"), sa.column("study", sa.JSON), sa.column("job_name"))
    connection = op.get_bind()
    # Which of a study's files was its matrix was not recorded, so all of them name the job.
    names = [
        {"job": serial, "text": _printable(", ".join(study.get("sources", ())))[:200]}
        for serial, study in connection.execute(sa.select(jobs.c.serial, jobs.c.study))
    ]
    if names:
        update = jobs.update().where(jobs.c.serial == sa.bindparam("job"))
        connection.execute(update.values(job_name=sa.bindparam("text")), names)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)
