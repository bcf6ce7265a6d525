"""Tables read back from SQL exactly as a shard gave them, on SQLite and on PostgreSQL."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from panelforge.core.shards import Output, Shard, Table
from panelforge.storage import ledger
from panelforge.storage.database import Store
from panelforge.storage.results import read_results
from panelforge.storage.schema import RESULT_TABLES
from tests.ledgers import record_plan

AWKWARD = ["NA", "007", "", "1e5", "null", "\\N", "\\.", 'a"b', "a,b", "a\nb", "'; --", "α", "?"]
CELLS = {
    "str": st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=6),
    "Int64": st.integers(-(2**63), 2**63 - 1),
    "float64": st.floats(allow_nan=False),
    "boolean": st.booleans(),
}
NAMES = ["feature", "class", "size", "split", "p", "score", "value", "id", "extra", 'o"dd %s']


@pytest.fixture(params=["rows", "packed"])
def store(store_url, request, monkeypatch):
    fewest = 1 if request.param == "packed" else 10**9
    monkeypatch.setattr("panelforge.storage.results._FEWEST_PACKED", fewest)
    return Store(store_url)


def through(store, *frames, kind="records"):
    """Commit each frame from a shard of its own, last first, and read the whole table."""
    job = record_plan(store, [Shard(str(number), "t.t") for number in range(len(frames))])
    claims = [ledger.claim_next(store, job, "w", 60) for _ in frames]
    for claim, frame in reversed(list(zip(claims, frames, strict=True))):
        ledger.commit(store, claim, Output(tables=[Table("t/it's", kind, frame)]), 0)
    return read_results(store, job)


def cells(frame):
    """Values as text that tells types apart, and −0.0 from 0.0."""
    return [
        (name, [None if pd.isna(cell) else repr(cell) for cell in column.tolist()])
        for name, column in frame.items()
    ]


@st.composite
def frames(draw):
    length = draw(st.integers(0, 6))
    columns = {}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True)):
        dtype = draw(st.sampled_from(list(CELLS)))
        values = draw(st.lists(CELLS[dtype] | st.none(), min_size=length, max_size=length))
        columns[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(columns)


@given(frame=frames(), kind=st.sampled_from(list(RESULT_TABLES)))
@settings(suppress_health_check=list(HealthCheck), max_examples=80)
def test_any_table_round_trips(store, frame, kind):
    assert cells(through(store, frame, kind=kind).table("t/it's")) == cells(frame)


def test_extreme_values_round_trip_in_typed_columns_and_in_json(store):
    bits = np.random.default_rng(0).integers(0, 2**64, 2000, dtype=np.uint64).view(np.float64)
    floats = np.r_[0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1e22, 3.0, bits[np.isfinite(bits)]]
    text = np.resize([*AWKWARD], len(floats))
    frame = pd.DataFrame({"other": floats, "value": floats, "feature": text, "more": text})
    frame["class"] = "a\0b"
    assert cells(through(store, frame).table("t/it's")) == cells(frame)


def test_parts_join_in_plan_order_and_come_in_bounded_pieces(store):
    big = pd.DataFrame({"run": range(120_001), "label": pd.Categorical(["a"] * 120_001)})
    results = through(store, big[:0], big, big[:2])
    assert max(len(part) for part in results.read_parts("t/it's")) <= 20_000
    assert list(results.table("t/it's").run) == [*range(120_001), 0, 1]


def test_common_columns_are_real_sql_columns(store):
    frame = pd.DataFrame({"feature": ["a", "b"], "p": [0.01, 0.5], "odd": [1, 2]})
    frame = frame.assign(pipeline="it's ? %s", size=-3)
    results = through(store, frame, kind="feature_scores")
    odd = "json_extract(extra, '$.odd')" if store.file else "extra ->> 'odd'"
    query = f"SELECT job_id, feature, pipeline, size, {odd} FROM feature_scores"
    with store.read() as connection:
        ((*row, odd),) = connection.exec_driver_sql(f"{query} WHERE p < 0.05")
    assert (*row, int(odd)) == (results.job, "a", "it's ? %s", -3, 1)
