"""Arrays on their way from one shard to others, dropped when the last of those is done."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from sqlalchemy import Connection, bindparam, select

from panelforge.core.shards import Arrays
from panelforge.storage.database import Store
from panelforge.storage.schema import partials

_THIS = partials.c.shard_id == bindparam("shard")
_READ = select(partials.c.data).where(_THIS)
_USE = partials.update().where(_THIS).values(uses=partials.c.uses - 1)
_DROP = partials.delete().where(_THIS, partials.c.uses == 0)


def keep_arrays(connection: Connection, shard_id: int, arrays: Arrays, uses: int) -> None:
    if arrays and uses:
        data = BytesIO()
        for array in (np.array(list(arrays)), *arrays.values()):
            np.save(data, array, allow_pickle=False)
        row = {"shard_id": shard_id, "uses": uses, "data": data.getvalue()}
        connection.execute(partials.insert(), row)


def read_arrays(store: Store, shard_ids: Sequence[int]) -> list[Arrays]:
    if not shard_ids:
        return []
    with store.read() as connection:
        return [_decode(connection.scalar(_READ, {"shard": shard})) for shard in shard_ids]


def use_up_arrays(connection: Connection, shard_ids: Sequence[int]) -> None:
    if used := [{"shard": shard} for shard in set(shard_ids)]:
        connection.execute(_USE, used)
        connection.execute(_DROP, used)


def _decode(data: bytes | None) -> Arrays:
    if data is None:
        return {}
    file = BytesIO(data)
    return {name: np.load(file) for name in np.load(file).tolist()}
