"""A result table's columns in the four types that results have, as JSON, and packed."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TYPES = {"str": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
_TYPE_NAMES = {arrow_type: name for name, arrow_type in TYPES.items()}


def to_columns(frame: pd.DataFrame) -> dict[str, pa.Array]:
    """Each column as one of `TYPES`, with every kind of missing value as null."""
    return {str(name): _plain(pa.array(cells, from_pandas=True)) for name, cells in frame.items()}


def to_frame(columns: Mapping[str, pa.Array]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: cells.to_pandas(types_mapper=_NULLABLE.get if cells.null_count else None)
            for name, cells in columns.items()
        },
        copy=False,
    )


def pack(columns: Mapping[str, pa.Array]) -> bytes:
    """As a compressed Arrow stream."""
    batch, stream = pa.record_batch(dict(columns)), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(stream, batch.schema, options=options) as writer:
        writer.write(batch)
    return bytes(stream.getvalue())


def unpack(packed: bytes) -> dict[str, pa.Array]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    batch = pa.ipc.open_stream(packed, options=options).read_next_batch()
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def type_name(cells: pa.Array) -> str:
    return _TYPE_NAMES[cells.type]


def fits(cells: pa.Array, held: type) -> bool:
    """Whether a SQL column that holds this type keeps the cells exactly."""
    if type_name(cells) != held.__name__:
        return False
    # PostgreSQL's text has no room for NUL, which JSON escapes.
    return held is not str or b"\0" not in bytes(cells.buffers()[2] or b"")


def only_value(cells: pa.Array) -> str | int | None:
    """The text or whole number that every cell holds, if there is one."""
    if cells.null_count or cells.type not in (pa.string(), pa.int64()) or cells[0] != cells[-1]:
        return None
    return cells[0].as_py() if pc.all(pc.equal(cells, cells[0])).as_py() else None


def negative_zeros(cells: pa.Array) -> list[int]:
    """Where a column holds −0.0, which SQLite and JSON would both give back as 0.0."""
    if cells.type != pa.float64():
        return []
    values = cells.to_numpy(zero_copy_only=False)
    return np.flatnonzero((values == 0) & np.signbit(values)).tolist()


def with_negative_zeros(cells: pa.Array, rows: Sequence[int]) -> pa.Array:
    values = cells.to_numpy(zero_copy_only=False, writable=True)
    values[rows] = -0.0
    return pa.array(values, from_pandas=True)


def to_json(columns: Mapping[str, pa.Array]) -> pa.Array:
    """A JSON object for each row."""
    pieces: list[str | pa.Array] = []
    for name, cells in columns.items():
        pieces += [("," if pieces else "{") + json.dumps(name) + ":", _json_values(cells)]
    return pc.binary_join_element_wise(
        *pieces, "}", "", null_handling="replace", null_replacement="null"
    )


def from_json(objects: pa.Array, types: pa.Schema) -> dict[str, pa.Array]:
    rows = json.loads(f"[{','.join(objects.to_pylist())}]")
    return {field.name: pa.array([row[field.name] for row in rows], field.type) for field in types}


def float_text(cells: pa.Array) -> pa.Array:
    """The shortest text that reads back as the same float, and never as an integer."""
    text = cells.cast(pa.string())
    if not pc.any(pc.equal(pc.floor(cells), cells)).as_py():
        return text
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
    return pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)


def _json_values(cells: pa.Array) -> pa.Array:
    if cells.type == pa.float64():
        return pc.replace_substring(float_text(cells), "inf", "1e999")
    if cells.type == pa.string():
        coded = cells.dictionary_encode()
        quoted = [json.dumps(text) for text in coded.dictionary.to_pylist()]
        return pa.array(quoted, pa.string()).take(coded.indices)
    return cells.cast(pa.string())


def _plain(cells: pa.Array) -> pa.Array:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.int64())
    if pa.types.is_floating(cells.type):
        return cells.cast(pa.float64())
    return cells if pa.types.is_boolean(cells.type) else cells.cast(pa.string())
