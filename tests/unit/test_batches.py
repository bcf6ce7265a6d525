from hypothesis import given
from hypothesis import strategies as st

from panelforge.tasks.analysis import batches


@given(st.integers(0, 3000), st.floats(1e-6, 100))
def test_every_unit_is_in_one_run_and_no_run_is_empty(units, seconds_each):
    runs = list(batches(units, seconds_each))
    assert [unit for run in runs for unit in run] == list(range(units))
    assert all(runs)


def test_a_long_job_ends_in_short_shards():
    assert [len(run) for run in batches(4000, 0.01)] == [100] * 39 + [25] * 4
    assert [len(run) for run in batches(400, 0.01)] == [50] * 8
