"""Stores as other people's machines have them."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psycopg
import pytest
from sqlalchemy import event

from panelforge.core.errors import InputError, PanelforgeError
from panelforge.core.shards import Output, Shard, Table
from panelforge.storage import ledger
from panelforge.storage.database import Store
from panelforge.storage.results import read_results
from panelforge.storage.status import job_status
from tests.ledgers import record_plan
from tests.servers import PgBouncer, Postgres


def use(store, shards=3):
    """A job's whole life, with a lost attempt and text beyond ASCII."""
    job = record_plan(store, [Shard(f"s{number}", "t.t") for number in range(shards)])
    ledger.fail(store, ledger.claim_next(store, job, "w", 60), "é \udce9")
    frame = pd.DataFrame({"label": ["复发", "é"], "other": ["复发", "é"], "score": [0.1 + 0.2, 1]})
    while claim := ledger.claim_next(store, job, "w", 60):
        assert ledger.commit(store, claim, Output(tables=[Table("t/t", "records", frame)]), 0)
    status = job_status(store, job)
    assert (status.state, status.failures[0]["cause"]) == ("done", "é ?")
    stored = read_results(store, job).table("t/t")
    assert stored.to_numpy().tolist() == frame.to_numpy().tolist() * shards


def test_sqlite_is_never_asked_for_returning(tmp_path):
    store, statements = Store(str(tmp_path / "store.sqlite")), []
    event.listen(store.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    use(store)
    assert any(text.startswith("INSERT") for text in statements)
    assert not [text for text in statements if "RETURNING" in text]


def test_a_sql_ascii_database(postgres):
    use(Store(postgres.new_database("ENCODING 'SQL_ASCII' TEMPLATE template0")))


def test_many_clients_share_two_connections_through_pgbouncer(postgres):
    direct = postgres.new_database()
    with PgBouncer(postgres) as pooler:
        url = pooler.url_for(direct)
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda _: use(Store(url), shards=12), range(6)))
        store = Store(url)
        assert store.id == Store(direct).id
        timeout = "SHOW idle_in_transaction_session_timeout"
        with store.read() as connection:
            assert connection.exec_driver_sql(timeout).scalar() == "30s"
        with psycopg.connect(url) as stranger:
            assert stranger.execute(timeout).fetchone() == ("0",)
        with pytest.raises(InputError):
            Store(url.replace(postgres.password, "wrong"))


def test_a_copy_of_a_store_is_another_store(store_url, request, tmp_path):
    original = Store(store_url)
    if original.file:
        copy = str(shutil.copy(original.file, tmp_path / "copy.sqlite"))
    else:
        original.engine.dispose()
        template = f"TEMPLATE {store_url.rpartition('/')[2]}"
        copy = request.getfixturevalue("postgres").new_database(template)
    assert Store(copy).id != original.id == Store(store_url).id
    original.check_not_replaced()


def test_a_service_notices_that_its_store_was_replaced(tmp_path):
    store = Store(str(tmp_path / "store.sqlite"))
    shutil.move(shutil.copy(store.file, tmp_path / "backup"), store.file)
    with pytest.raises(PanelforgeError, match="replaced"):
        store.check_not_replaced()


def test_postgresql_over_tls(certificates):
    with Postgres(certificates=certificates) as server:
        url = f"{server.new_database()}?sslmode=verify-full&sslrootcert="
        use(Store(url + str(certificates.authority)))
        with pytest.raises(InputError, match="certificate"):
            Store(url + str(certificates.stranger))


def test_an_unknown_option_is_bad_input(postgres):
    with pytest.raises(InputError, match="colour"):
        Store(postgres.new_database() + "?colour=red")
