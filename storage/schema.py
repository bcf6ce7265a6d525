"""The tables. Any change needs a migration, since users keep their stores across releases.

Times are seconds since 1970 by the database's clock.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "3"
VERSION_TABLE = "panelforge_version"

metadata = MetaData()

# On SQLite only a key declared INTEGER is the row id, which needs no index of its own.
_Id = BigInteger().with_variant(Integer(), "sqlite")


def _required(name: str, *definition: Any, **options: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False, **options)


identity = Table("store_identity", metadata, Column("id", Text, primary_key=True))

studies = Table(
    "studies",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("header", LargeBinary),
    _required("chunks", Integer),
)

study_chunks = Table(
    "study_chunks",
    metadata,
    Column("digest", Text, ForeignKey("studies.digest", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("data", LargeBinary),
)

jobs = Table(
    "jobs",
    metadata,
    Column("serial", _Id, primary_key=True),
    _required("id", Text, unique=True),
    _required("identity", Text, index=True),
    _required("state", Text, index=True),
    _required("analyses", Text),
    _required("spec", JSON),
    _required("study", JSON),
    _required("study_digest", Text, ForeignKey("studies.digest")),
    _required("numerics", Integer),
    _required("queue", Text),
    _required("priority", Integer),
    _required("shards", Integer),
    _required("shards_done", Integer),
    _required("estimate", Double),
    _required("estimate_done", Double),
    _required("seconds_spent", Double),
    _required("submitted_at", Double),
    Column("finished_at", Double),
    Column("error", Text),
    _required("bad_input", Boolean),
    # Not `name`, which would make users' joins with `documents` ambiguous.
    _required("job_name", Text, server_default=""),
    sqlite_autoincrement=True,
)

shards = Table(
    "shards",
    metadata,
    Column("id", _Id, primary_key=True, autoincrement=False),
    _required("job_id", Text),
    _required("number", Integer),
    _required("key", Text),
    _required("step", Text),
    _required("params", JSON),
    _required("needs", JSON),
    _required("feeds", JSON),
    _required("estimate", Double),
    _required("state", Text),
    _required("unmet", Integer),
    _required("attempts", Integer),
    Column("token", Text),
    Column("worker", Text),
    Column("expires_at", Double),
    Column("progress", Text),
    # The only index that gives plan order, so stale statistics cannot lead to a slower one.
    Index("ix_shards_state", "state", "job_id", "number"),
)

partials = Table(
    "partials",
    metadata,
    Column("shard_id", _Id, primary_key=True, autoincrement=False),
    _required("uses", Integer),
    _required("data", LargeBinary),
)

failures = Table(
    "failures",
    metadata,
    Column("id", _Id, primary_key=True),
    _required("job_id", Text, index=True),
    _required("shard", Text),
    _required("worker", Text),
    _required("cause", Text),
    _required("failed_at", Double),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    _required("queues", JSON),
    _required("slots", Integer),
    _required("numerics", Integer),
    _required("expires_at", Double),
    Column("fault", Text),
)

environments = Table(
    "environments",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", Text, primary_key=True),
    _required("content", JSON),
)

documents = Table(
    "documents",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _required("content", JSON),
)

result_parts = Table(
    "result_parts",
    metadata,
    Column("id", _Id, primary_key=True),
    _required("job_id", Text),
    _required("result", Text),
    _required("shard_number", Integer),
    _required("kind", Text),
    _required("layout", JSON),
    Column("packed", LargeBinary),
    Index("ix_result_parts_job", "job_id", "result"),
    sqlite_autoincrement=True,
)


def _result_table(kind: str, text: str, whole: str, real: str) -> Table:
    typed = ((text, Text), (whole, BigInteger), (real, Double))
    return Table(
        kind,
        metadata,
        Column("id", _Id, primary_key=True, autoincrement=False),
        _required("job_id", Text),
        _required("result", Text),
        *(Column(name, sql_type) for names, sql_type in typed for name in names.split()),
        Column("extra", JSON),
    )


RESULT_TABLES = {
    table.name: table
    for table in (
        _result_table(
            "feature_scores",
            text="feature class pipeline direction note symbol",
            whole="size train_size rank count n",
            real="statistic p p_maxt fdr score effect effect_size mean_class mean_rest frequency",
        ),
        _result_table(
            "splits",
            text="pipeline sample role",
            whole="size train_size split held_out absent_classes constant_features",
            real="accuracy c_index r2",
        ),
        _result_table(
            "predictions",
            text="pipeline sample label predicted risk_group",
            whole="size train_size split event",
            real="confidence score probability time risk event_free value",
        ),
        _result_table(
            "measures",
            text="pipeline class measure",
            whole="size train_size split held_out absent_classes constant_features",
            real="accuracy accuracy_low accuracy_high balanced_accuracy sensitivity specificity "
            "ppv npv auc value low high p c_index r2",
        ),
        _result_table(
            "panels",
            text="pipeline feature",
            whole="run split size rank",
            real="search_score score frequency statistic p_maxt",
        ),
        _result_table(
            "records",
            text="pipeline sample feature class label predicted measure",
            whole="run island generation split size train_size rank count",
            real="score value loss statistic p",
        ),
    )
}
