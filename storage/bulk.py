"""Many rows in and out of SQL, by column, at about a microsecond a row."""

from collections.abc import Mapping
from itertools import chain, islice, repeat
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection, Select, Table, literal

_BATCH = 20_000
_ROWS_PER_STATEMENT = 50

Same = Mapping[str, str | int]


def insert_rows(connection: Connection, table: Table, rows: pa.Table, same: Same) -> None:
    """Insert `rows`, each with the values in `same`. JSON comes as text."""
    quote = connection.dialect.identifier_preparer.quote_identifier
    names = ", ".join(quote(name) for name in [*rows.column_names, *same])
    insert = _insert_sqlite if connection.dialect.name == "sqlite" else _copy_postgres
    cursor = connection.connection.cursor()
    try:
        for batch in rows.to_batches(_BATCH):
            insert(connection, cursor, f"{quote(table.name)} ({names})", batch, same)
    finally:
        cursor.close()


def select_rows(connection: Connection, query: Select[Any], types: pa.Schema) -> pa.RecordBatch:
    with connection.execute(query) as result:
        rows = result.cursor.fetchall()  # the driver's tuples, with no Row made for each
    return pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(types)))


def _insert_sqlite(
    connection: Connection, cursor: Any, target: str, batch: pa.RecordBatch, same: Same
) -> None:
    # Binding a value and stepping a statement are the costs, so both are done least often.
    constants = [
        str(literal(value).compile(connection, compile_kwargs={"literal_binds": True}))
        for value in same.values()
    ]
    row = f"({', '.join(chain(repeat('?', batch.num_columns), constants))})"
    cells = chain.from_iterable(zip(*map(_python_values, batch.columns), strict=True))
    full, rest = divmod(len(batch), _ROWS_PER_STATEMENT)
    for statements, length in ((full, _ROWS_PER_STATEMENT), (1, rest)):
        if statements and length:
            cursor.executemany(
                f"INSERT INTO {target} VALUES {', '.join(repeat(row, length))}",
                (tuple(islice(cells, length * batch.num_columns)) for _ in range(statements)),
            )


def _python_values(column: pa.Array) -> Any:
    if column.null_count:
        return column.to_pylist()
    if column.type != pa.string():
        return column.to_numpy(False).tolist()
    coded = column.dictionary_encode()  # each distinct text is made only once
    return coded.dictionary.to_numpy(False)[coded.indices.to_numpy()].tolist()


def _copy_postgres(
    connection: Connection, cursor: Any, target: str, batch: pa.RecordBatch, same: Same
) -> None:
    from pyarrow import csv

    for name, value in same.items():
        batch = batch.append_column(name, pa.repeat(value, len(batch)))
    # Arrow quotes all text and leaves a null bare, which is just how COPY tells them apart.
    text = pa.BufferOutputStream()
    csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
    with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv, ENCODING 'UTF8')") as copy:
        copy.write(text.getvalue().to_pybytes())
