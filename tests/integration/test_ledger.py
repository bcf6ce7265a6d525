"""The store's contract, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import func, select

from panelforge.core.errors import InputError
from panelforge.core.shards import Output, Shard, Table
from panelforge.scheduler.recovery import LeaseWatch
from panelforge.storage import jobs, ledger, liveness, migrations, queueing, schema
from panelforge.storage.database import Store, StoreError
from panelforge.storage.partials import read_arrays
from panelforge.storage.results import read_results
from panelforge.storage.status import job_status
from panelforge.storage.studies import StudyCopy
from tests.ledgers import record_plan
from tests.studies import planted

LONG, EXPIRED = 3600, -1


@pytest.fixture
def store(store_url):
    return Store(store_url)


def rows_in(store, table):
    with store.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def output_of(number):
    frame = pd.DataFrame({"run": [number]})
    return Output({"number": np.array([number])}, [Table("t/t", "records", frame)])


def test_migrations_arrive_at_the_declared_schema(store):
    with store.write() as connection:
        schema.metadata.drop_all(connection)
        connection.exec_driver_sql(f"DROP TABLE {schema.VERSION_TABLE}")
        migrations.migrate(connection)
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_store_from_a_newer_release_is_refused(store, store_url):
    with store.write() as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '999'")
    with pytest.raises(InputError, match="newer"):
        Store(store_url)


def test_many_may_create_a_store_at_once(store_url):
    with ThreadPoolExecutor(4) as pool:
        assert len({store.id for store in pool.map(Store, [store_url] * 4)}) == 1


def test_racing_workers_commit_each_shard_once(store):
    leaves = [Shard(f"leaf{number}", "t.t") for number in range(60)]
    needs = tuple(leaf.key for leaf in leaves)
    joins = [Shard("up", "t.t", needs=needs), Shard("down", "t.t", needs=needs[::-1])]
    job = record_plan(store, leaves + joins)

    def work(name):
        while claim := ledger.claim_next(store, job, name, LONG):
            assert ledger.commit(store, claim, output_of(claim.number), 0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    assert job_status(store, job).state == "done"
    assert list(read_results(store, job).table("t/t").run) == list(range(62))
    assert rows_in(store, schema.partials) == 0


def test_a_commit_that_fails_half_way_leaves_nothing(store):
    job = record_plan(store, [Shard("a", "t.t"), Shard("b", "t.t", needs=("a",))])
    claim = ledger.claim_next(store, job, "w", LONG)
    good = output_of(0)
    with pytest.raises(Exception, match="JSON"):
        ledger.commit(store, claim, Output(good.arrays, good.tables, {"t/d": {"x": np.nan}}), 0)
    assert rows_in(store, schema.RESULT_TABLES["records"]) == rows_in(store, schema.partials) == 0
    assert ledger.commit(store, claim, good, 0)


def test_deleting_a_job_fences_its_workers_and_spares_other_jobs(store):
    plan = [Shard("a", "t.t"), Shard("b", "t.t", needs=("a",))]
    doomed, kept = record_plan(store, plan), record_plan(store, plan)
    for job in (doomed, kept):
        ledger.commit(store, ledger.claim_next(store, job, "w", LONG), output_of(0), 0)
    late = ledger.claim_next(store, doomed, "w", LONG)
    jobs.delete(store, doomed)
    assert not ledger.commit(store, late, output_of(1), 0)
    assert list(read_results(store, kept).table("t/t").run) == [0]
    assert rows_in(store, schema.studies) == 1
    jobs.delete(store, kept)
    assert {table.name for table in schema.metadata.sorted_tables if rows_in(store, table)} == {
        "store_identity"
    }


def test_leases_that_ran_out_during_an_outage_get_time_to_be_renewed(store, monkeypatch):
    job = record_plan(store, [Shard("a", "t.t")])
    clock = [1000.0]
    monkeypatch.setattr("panelforge.scheduler.recovery.time.time", lambda: clock[0])
    watch = LeaseWatch(store, lease_seconds=3)

    def expired_after(seconds):
        clock[0] += seconds
        return [claim.key for claim in watch.expire()]

    assert expired_after(0) == expired_after(4) == []
    ledger.claim_next(store, job, "w", EXPIRED)
    watch.note_outage()
    assert expired_after(1) == expired_after(2) == []
    assert expired_after(2) == ["a"]


def test_a_study_comes_back_whole_and_damage_is_noticed(store, tmp_path):
    study = planted(40, 20_000, cohorts={"second": planted(4, 20_000, seed=1)})
    record_plan(store, [Shard("a", "t.t")], study)
    copy = StudyCopy(store, study.digest, tmp_path / "cache")
    assert copy.study.digest == study.digest
    assert copy.intact()
    (path,) = (tmp_path / "cache").glob("*.f64")
    with path.open("r+b") as file:
        file.write(b"damage")
    assert not copy.intact()
    assert StudyCopy(store, study.digest, tmp_path / "cache").study.digest == study.digest
    unwritable = StudyCopy(store, study.digest, path / "not a folder")
    assert unwritable.study.digest == study.digest
    assert unwritable.intact()
    with store.write() as connection:
        connection.execute(schema.study_chunks.update().values(data=b"damage"))
    with pytest.raises(StoreError, match="damaged in the store"):
        StudyCopy(store, study.digest, tmp_path / "other")


@st.composite
def graphs(draw):
    """What each shard needs, by number."""
    return [
        draw(st.lists(st.integers(0, number - 1), max_size=3)) if number else []
        for number in range(draw(st.integers(1, 7)))
    ]


class LedgerMachine(RuleBasedStateMachine):
    """Workers, a scheduler and a user act in any order, beside a model of who holds what."""

    def __init__(self, store):
        super().__init__()
        self.store, self.job = store, None
        self.claims, self.messages = [], []
        self.holder, self.expired, self.done = {}, set(), set()
        self.attempts, self.state = {}, "running"

    @initialize(needs=graphs())
    def plan(self, needs):
        self.needs = needs
        plan = [Shard(str(n), "t.t", needs=tuple(map(str, some))) for n, some in enumerate(needs)]
        self.job = record_plan(self.store, plan)

    def take(self, claim, lease):
        if claim is None:
            return
        number = claim.number
        assert self.state == "running"
        assert number not in self.done | set(self.holder)
        assert set(self.needs[number]) <= self.done
        inputs = read_arrays(self.store, claim.needs)
        assert [arrays["number"][0] for arrays in inputs] == self.needs[number]
        self.claims.append(claim)
        self.holder[number] = claim
        self.attempts[number] = self.attempts.get(number, 0) + 1
        assert self.attempts[number] <= ledger.MOST_ATTEMPTS
        if lease == EXPIRED:
            self.expired.add(number)

    def release(self, claim):
        held = self.holder.get(claim.number) == claim
        if held:
            del self.holder[claim.number]
            self.expired.discard(claim.number)
        return held

    def lose(self, claim):
        spent = self.release(claim) and self.attempts[claim.number] == ledger.MOST_ATTEMPTS
        if spent and self.state == "running":
            self.state = "failed"

    def pick(self, age):
        return self.claims[-1 - age % len(self.claims)]

    @rule(lease=st.sampled_from([LONG, EXPIRED]))
    def claim_locally(self, lease):
        self.take(ledger.claim_next(self.store, self.job, "w", lease), lease)

    @rule()
    def publish(self):
        self.messages += queueing.mark_queued(self.store, self.job, 2, EXPIRED)

    @precondition(lambda self: self.messages)
    @rule(place=st.integers(0, 20), lease=st.sampled_from([LONG, EXPIRED]))
    def deliver_any_message_ever_sent(self, place, lease):
        ticket = self.messages[place % len(self.messages)]
        self.take(ledger.claim_shard(self.store, ticket.id, "w", lease), lease)

    @rule()
    def presume_messages_lost(self):
        queueing.unqueue(self.store, queueing.long_queued(self.store, [self.job]))

    @precondition(lambda self: self.claims)
    @rule(age=st.integers(0, 3))
    def commit(self, age):
        claim = self.pick(age)
        held = self.release(claim)
        assert ledger.commit(self.store, claim, output_of(claim.number), 1) == held
        if held:
            self.done.add(claim.number)
            if len(self.done) == len(self.needs):
                self.state = "done"

    @precondition(lambda self: self.claims)
    @rule(age=st.integers(0, 3))
    def renew(self, age):
        claim = self.pick(age)
        wanted = self.holder.get(claim.number) == claim and self.state == "running"
        assert ledger.renew(self.store, claim, LONG) == wanted
        if wanted:
            self.expired.discard(claim.number)

    @precondition(lambda self: self.claims)
    @rule(age=st.integers(0, 3))
    def hand_back(self, age):
        claim = self.pick(age)
        held = self.release(claim)
        assert ledger.hand_back(self.store, claim) == held
        self.attempts[claim.number] -= held

    @precondition(lambda self: self.claims)
    @rule(age=st.integers(0, 3), retries=st.integers(0, 5))
    def crash(self, age, retries):
        ledger.fail(self.store, self.pick(age), "crash")
        self.lose(self.pick(age))
        if retries:
            self.claim_locally(LONG)
            self.crash(0, retries - 1)

    @rule()
    def expire(self):
        lost = liveness.expire_leases(self.store)
        assert {claim.number for claim in lost} == self.expired
        for claim in lost:
            self.lose(claim)

    @rule()
    def cancel(self):
        jobs.cancel(self.store, self.job)
        if self.state == "running":
            self.state = "cancelled"

    @rule()
    def resume(self):
        jobs.resume(self.store, self.job)
        if self.state in ("failed", "cancelled"):
            self.state = "running"
            self.attempts = {n: tried * (n in self.holder) for n, tried in self.attempts.items()}

    @invariant()
    def the_store_agrees(self):
        status = job_status(self.store, self.job)
        assert status.state.replace("queued", "running") == self.state
        assert status.shards_done == len(self.done)
        assert rows_in(self.store, schema.RESULT_TABLES["records"]) == len(self.done)
        wanted = {
            n for later, some in enumerate(self.needs) if later not in self.done for n in some
        }
        assert rows_in(self.store, schema.partials) == len(wanted & self.done)

    def teardown(self):
        """Whatever has happened, no shard is lost: the job can still be finished."""
        if self.job is None:
            return
        try:
            for claim in self.claims:
                ledger.hand_back(self.store, claim)
            jobs.resume(self.store, self.job)
            self.presume_messages_lost()
            while claim := ledger.claim_next(self.store, self.job, "w", LONG):
                ledger.commit(self.store, claim, output_of(claim.number), 1)
            assert job_status(self.store, self.job).state == "done"
            committed = read_results(self.store, self.job).table("t/t").run
            assert list(committed) == list(range(len(self.needs)))
        finally:
            jobs.delete(self.store, self.job)


def test_no_shard_is_lost_committed_twice_or_run_before_its_inputs(store):
    budget = hypothesis_settings(max_examples=30, stateful_step_count=40)
    run_state_machine_as_test(lambda: LedgerMachine(store), settings=budget)
