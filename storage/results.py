"""Result tables and documents. Once committed they never change, and they read back exactly.

A table is stored in parts. A column whose name and type its SQL table has goes there, and the
others go into the JSON column `extra`; each part records which went where, and in what order. It
also records the value of a column that has only one, which then need not be bound or fetched.

The rows are there for SQL. A long part also keeps its columns `packed`, which read far faster.
"""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Table, Text, cast, func, select

from panelforge.core.errors import PanelforgeError
from panelforge.core.results import JobResults
from panelforge.core.shards import Document, Output
from panelforge.storage import columns
from panelforge.storage.bulk import insert_rows, select_rows
from panelforge.storage.database import Store, insert_new, patiently
from panelforge.storage.jobs import DeletedError
from panelforge.storage.schema import RESULT_TABLES, documents, environments, jobs, result_parts
from panelforge.storage.text import valid_document

# A row's id is its part's id times this, plus its position. A part is then a range of the
# primary key, and inserting a row updates no other index.
_PART_ROWS = 20_000
_FEWEST_PACKED = 1000
_BOOKKEEPING = ("id", "job_id", "result", "extra")


def write_results(connection: Connection, job_id: str, shard_number: int, output: Output) -> None:
    for table in output.tables:
        target = RESULT_TABLES[table.kind]
        place = {"job_id": job_id, "result": table.name}
        for start in range(0, max(len(table.frame), 1), _PART_ROWS):
            frame = table.frame.iloc[start : start + _PART_ROWS]
            found = columns.to_columns(frame)
            layout, cells = _lay_out(found, len(frame), target)
            packed = columns.pack(found) if len(frame) >= _FEWEST_PACKED else None
            part = {"shard_number": shard_number, "kind": table.kind, "layout": layout}
            added: Any = connection.execute(
                result_parts.insert(), place | part | {"packed": packed}
            )
            ids = np.arange(len(frame)) + added.inserted_primary_key.id * _PART_ROWS
            insert_rows(connection, target, pa.table({"id": ids, **cells}), place | layout["same"])
    for name, content in output.documents.items():
        connection.execute(documents.insert(), {"job_id": job_id, "name": name, "content": content})


def record_environment(store: Store, job_id: str, content: Document) -> None:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    with store.write() as connection:
        row = {"job_id": job_id, "digest": digest, "content": content}
        connection.execute(insert_new(connection, environments), row)


def read_results(store: Store, job_id: str) -> JobResults:
    with store.read() as connection:
        query = select(*jobs.c["serial", "job_name", "spec", "study", "numerics"])
        if (job := connection.execute(query.where(jobs.c.id == job_id)).first()) is None:
            raise DeletedError(job_id)
        named = connection.execute(
            select(documents.c.name, documents.c.content).where(documents.c.job_id == job_id)
        ).all()
        first, *others = connection.scalars(
            select(environments.c.content)
            .where(environments.c.job_id == job_id)
            .order_by(environments.c.digest)
        ).all() or [{}]
        table_names = connection.scalars(
            select(result_parts.c.result)
            .where(result_parts.c.job_id == job_id)
            .group_by(result_parts.c.result)
            .order_by(func.min(result_parts.c.shard_number), func.min(result_parts.c.id))
        ).all()
        _check_kept(connection, job_id, job.serial)
    return JobResults(
        job=job_id,
        name=job.job_name,
        numerics=job.numerics,
        spec=valid_document(job.spec),
        study=valid_document(job.study),
        environment=first | ({"others": others} if others else {}),
        documents={
            name: valid_document(content) if name.endswith("/summary") else content
            for name, content in sorted(named, key=lambda row: row.name)
        },
        table_names=table_names,
        read_parts=partial(_read_parts, store, job_id, job.serial),
    )


def delete_results(connection: Connection, job_id: str) -> None:
    of_job = result_parts.c.job_id == job_id
    for part in connection.execute(select(*result_parts.c["id", "kind"]).where(of_job)).all():
        table = RESULT_TABLES[part.kind]
        connection.execute(table.delete().where(_in_part(table, part.id)))
    connection.execute(result_parts.delete().where(of_job))
    connection.execute(documents.delete().where(documents.c.job_id == job_id))


def _lay_out(
    found: dict[str, pa.Array], rows: int, table: Table
) -> tuple[Document, dict[str, pa.Array]]:
    described, typed, extra, same = [], {}, {}, {}
    for name, cells in found.items():
        type_name = columns.type_name(cells)
        column = None if name in _BOOKKEEPING else table.c.get(name)
        if cells.null_count == len(cells):
            place = "nowhere"
        elif column is not None and columns.fits(cells, column.type.python_type):
            if (value := columns.only_value(cells)) is None:
                place, typed[name] = "column", cells
            else:
                place, same[name] = "same", value
        else:
            place, extra[name] = "extra", cells
        zeros = columns.negative_zeros(cells)
        described.append({"name": name, "type": type_name, "in": place, "negative_zeros": zeros})
    if extra:
        typed["extra"] = columns.to_json(extra)
    return {"rows": rows, "columns": described, "same": same}, typed


def _read_parts(store: Store, job_id: str, serial: int, name: str) -> Iterator[pd.DataFrame]:
    with store.read() as connection:
        parts = connection.execute(
            select(
                *result_parts.c["id", "kind", "layout"],
                result_parts.c.packed.is_not(None).label("is_packed"),
            )
            .where(result_parts.c.job_id == job_id, result_parts.c.result == name)
            .order_by(result_parts.c.shard_number, result_parts.c.id)
        ).all()
        _check_kept(connection, job_id, serial)
    if not parts:
        raise KeyError(f"Job {job_id} has no table {name!r}")
    for part in [part for part in parts if part.layout["rows"]] or parts[:1]:
        read = _read_packed if part.is_packed else _read_rows
        yield patiently(partial(read, store, job_id, serial, part))


def _read_packed(store: Store, job_id: str, serial: int, part: Any) -> pd.DataFrame:
    with store.read() as connection:
        packed = connection.scalar(
            select(result_parts.c.packed).where(result_parts.c.id == part.id)
        )
    if packed is None:
        raise DeletedError(job_id)
    return columns.to_frame(columns.unpack(packed))


def _read_rows(store: Store, job_id: str, serial: int, part: Any) -> pd.DataFrame:
    table, length = RESULT_TABLES[part.kind], part.layout["rows"]
    typed, extra, empty = (
        pa.schema(
            (column["name"], columns.TYPES[column["type"]])
            for column in part.layout["columns"]
            if column["in"] == place
        )
        for place in ("column", "extra", "nowhere")
    )
    # Each column fetched costs a sixth of a microsecond a row, even an empty one.
    fetched: list[ColumnElement[Any]] = [table.c[name] for name in typed.names]
    types = typed
    if extra.names or not fetched:
        types = typed.append(pa.field("extra", pa.string()))
        fetched.append(cast(table.c.extra, Text))
    query = select(*fetched).where(_in_part(table, part.id)).order_by(table.c.id)
    with store.read() as connection:
        rows = select_rows(connection, query, types)
        if len(rows) != length:
            _check_kept(connection, job_id, serial)
            raise PanelforgeError(f"Rows of this job are missing from the table {table.name}.")
    found = {name: rows[name] for name in typed.names}
    found |= {field.name: pa.nulls(length, field.type) for field in empty}
    found |= {name: pa.repeat(value, length) for name, value in part.layout["same"].items()}
    if extra.names:
        found |= columns.from_json(rows["extra"], extra)
    for column in part.layout["columns"]:
        if zeros := column["negative_zeros"]:
            found[column["name"]] = columns.with_negative_zeros(found[column["name"]], zeros)
    return columns.to_frame({item["name"]: found[item["name"]] for item in part.layout["columns"]})


def _check_kept(connection: Connection, job_id: str, serial: int) -> None:
    """Call after reading. By serial number, since a job that is submitted again keeps its id."""
    if connection.scalar(select(jobs.c.id).where(jobs.c.serial == serial)) is None:
        raise DeletedError(job_id)


def _in_part(table: Table, part_id: int) -> ColumnElement[bool]:
    return table.c.id.between(part_id * _PART_ROWS, (part_id + 1) * _PART_ROWS - 1)
