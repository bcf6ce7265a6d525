"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "documents",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "name"),
    )
    op.create_table(
        "failures",
        sa.Column("id", _ID, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("shard", sa.Text(), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("failed_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_failures_job_id"), "failures", ["job_id"])
    op.create_table(
        "feature_scores",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("feature", sa.Text()),
        sa.Column("class", sa.Text()),
        sa.Column("pipeline", sa.Text()),
        sa.Column("direction", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("train_size", sa.BigInteger()),
        sa.Column("rank", sa.BigInteger()),
        sa.Column("count", sa.BigInteger()),
        sa.Column("n", sa.BigInteger()),
        sa.Column("statistic", sa.Double()),
        sa.Column("p", sa.Double()),
        sa.Column("p_maxt", sa.Double()),
        sa.Column("fdr", sa.Double()),
        sa.Column("score", sa.Double()),
        sa.Column("effect", sa.Double()),
        sa.Column("effect_size", sa.Double()),
        sa.Column("mean_class", sa.Double()),
        sa.Column("mean_rest", sa.Double()),
        sa.Column("frequency", sa.Double()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "measures",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text()),
        sa.Column("class", sa.Text()),
        sa.Column("measure", sa.Text()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("train_size", sa.BigInteger()),
        sa.Column("split", sa.BigInteger()),
        sa.Column("held_out", sa.BigInteger()),
        sa.Column("absent_classes", sa.BigInteger()),
        sa.Column("constant_features", sa.BigInteger()),
        sa.Column("accuracy", sa.Double()),
        sa.Column("accuracy_low", sa.Double()),
        sa.Column("accuracy_high", sa.Double()),
        sa.Column("balanced_accuracy", sa.Double()),
        sa.Column("sensitivity", sa.Double()),
        sa.Column("specificity", sa.Double()),
        sa.Column("ppv", sa.Double()),
        sa.Column("npv", sa.Double()),
        sa.Column("auc", sa.Double()),
        sa.Column("value", sa.Double()),
        sa.Column("low", sa.Double()),
        sa.Column("high", sa.Double()),
        sa.Column("p", sa.Double()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "panels",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text()),
        sa.Column("feature", sa.Text()),
        sa.Column("run", sa.BigInteger()),
        sa.Column("split", sa.BigInteger()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("rank", sa.BigInteger()),
        sa.Column("search_score", sa.Double()),
        sa.Column("score", sa.Double()),
        sa.Column("frequency", sa.Double()),
        sa.Column("statistic", sa.Double()),
        sa.Column("p_maxt", sa.Double()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "partials",
        sa.Column("shard_id", _ID, autoincrement=False, nullable=False),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("shard_id"),
    )
    op.create_table(
        "predictions",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text()),
        sa.Column("sample", sa.Text()),
        sa.Column("label", sa.Text()),
        sa.Column("predicted", sa.Text()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("train_size", sa.BigInteger()),
        sa.Column("split", sa.BigInteger()),
        sa.Column("confidence", sa.Double()),
        sa.Column("score", sa.Double()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "records",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text()),
        sa.Column("sample", sa.Text()),
        sa.Column("feature", sa.Text()),
        sa.Column("class", sa.Text()),
        sa.Column("label", sa.Text()),
        sa.Column("predicted", sa.Text()),
        sa.Column("measure", sa.Text()),
        sa.Column("run", sa.BigInteger()),
        sa.Column("island", sa.BigInteger()),
        sa.Column("generation", sa.BigInteger()),
        sa.Column("split", sa.BigInteger()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("train_size", sa.BigInteger()),
        sa.Column("rank", sa.BigInteger()),
        sa.Column("count", sa.BigInteger()),
        sa.Column("score", sa.Double()),
        sa.Column("value", sa.Double()),
        sa.Column("loss", sa.Double()),
        sa.Column("statistic", sa.Double()),
        sa.Column("p", sa.Double()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "result_parts",
        sa.Column("id", _ID, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("shard_number", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("layout", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_result_parts_job", "result_parts", ["job_id", "result"])
    op.create_table(
        "shards",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("params", sa.JSON(), nullable=False),
        sa.Column("needs", sa.JSON(), nullable=False),
        sa.Column("feeds", sa.JSON(), nullable=False),
        sa.Column("estimate", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("unmet", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("token", sa.Text()),
        sa.Column("worker", sa.Text()),
        sa.Column("expires_at", sa.Double()),
        sa.Column("progress", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_shards_state", "shards", ["state", "job_id", "number"])
    op.create_table(
        "splits",
        sa.Column("id", _ID, autoincrement=False, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text()),
        sa.Column("sample", sa.Text()),
        sa.Column("role", sa.Text()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("train_size", sa.BigInteger()),
        sa.Column("split", sa.BigInteger()),
        sa.Column("held_out", sa.BigInteger()),
        sa.Column("absent_classes", sa.BigInteger()),
        sa.Column("constant_features", sa.BigInteger()),
        sa.Column("accuracy", sa.Double()),
        sa.Column("extra", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "store_identity", sa.Column("id", sa.Text(), nullable=False), sa.PrimaryKeyConstraint("id")
    )
    op.create_table(
        "studies",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("header", sa.LargeBinary(), nullable=False),
        sa.Column("chunks", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("queues", sa.JSON(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("numerics", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "jobs",
        sa.Column("serial", _ID, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("analyses", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("study", sa.JSON(), nullable=False),
        sa.Column("study_digest", sa.Text(), nullable=False),
        sa.Column("numerics", sa.Integer(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("shards", sa.Integer(), nullable=False),
        sa.Column("shards_done", sa.Integer(), nullable=False),
        sa.Column("estimate", sa.Double(), nullable=False),
        sa.Column("estimate_done", sa.Double(), nullable=False),
        sa.Column("seconds_spent", sa.Double(), nullable=False),
        sa.Column("submitted_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("error", sa.Text()),
        sa.Column("bad_input", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study_digest"],
            ["studies.digest"],
        ),
        sa.PrimaryKeyConstraint("serial"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_jobs_identity"), "jobs", ["identity"])
    op.create_index(op.f("ix_jobs_state"), "jobs", ["state"])
    op.create_table(
        "study_chunks",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["digest"], ["studies.digest"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest", "position"),
    )
    op.create_table(
        "environments",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "digest"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Each claim steps over the index entries of earlier claims until they are vacuumed,
        # which by default waits until a fifth of the table has changed.
        op.execute(
            "ALTER TABLE shards SET (autovacuum_vacuum_scale_factor = 0, "
            "autovacuum_vacuum_threshold = 5000, vacuum_index_cleanup = true)"
        )
    op.bulk_insert(sa.table("store_identity", sa.column("id")), [{"id": secrets.token_hex(6)}])
