"""Arrays on their way from one shard to others, dropped when the last of those is done."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.lib.format import read_array, write_array
from sqlalchemy import Connection, bindparam, select

from panelforge.core.shards import Arrays
from panelforge.storage.database import Store
from panelforge.storage.schema import partials

_THIS = partials.c.shard_id == bindparam("shard")
_READ = select(partials.c.data).where(_THIS)
_USE = partials.update().where(_THIS).values(uses=partials.c.uses - 1)
_DROP = partials.delete().where(_THIS, partials.c.uses == 1)
# Sums are mostly small whole numbers, and the driver makes three copies of whatever it is given.
_CODEC = "zstd"


def keep_arrays(connection: Connection, shard_id: int, arrays: Arrays, uses: int) -> None:
    if arrays and uses:
        data = pa.BufferOutputStream()
        with pa.CompressedOutputStream(data, _CODEC) as file:
            for array in (np.array(list(arrays)), *arrays.values()):
                write_array(file, np.asarray(array), allow_pickle=False)
        row = {"shard_id": shard_id, "uses": uses, "data": data.getvalue().to_pybytes()}
        connection.execute(partials.insert(), row)


def read_arrays(store: Store, shard_ids: Sequence[int]) -> list[Arrays]:
    if not shard_ids:
        return []
    with store.read() as connection:
        return [_decode(connection.scalar(_READ, {"shard": shard})) for shard in shard_ids]


def use_up_arrays(connection: Connection, shard_ids: Sequence[int]) -> None:
    if used := [{"shard": shard} for shard in set(shard_ids)]:
        connection.execute(_DROP, used)  # first, since SQLite rewrites a whole row to update it
        connection.execute(_USE, used)


def _decode(data: bytes | None) -> Arrays:
    if data is None:
        return {}
    with pa.CompressedInputStream(pa.BufferReader(data), _CODEC) as file:
        return {name: read_array(file) for name in read_array(file).tolist()}
