"""The three workloads give the same bytes however they are run, and the manual's SQL reads them."""

import re

import numpy as np
import pandas as pd
from sqlalchemy import select

from panelforge.storage import schema
from panelforge.storage.database import Store
from tests.cluster import PLUGIN, Site, tables
from tests.servers import until
from tests.studies import ROOT, planted

JOB = """
[markers]
permutations = 60000

[validate]
scheme = "mccv"
train_sizes = [12, 20]
repeats = 400

[[validate.pipelines]]
name = "t-dlda"
selector = "t"
sizes = [5, 30]
classifier = "dlda"

[search]
size = 5
population = 12
generations = 1500
islands = 2
runs = 2
early_stop = false
outer_folds = 3
"""


def workers_of(site):
    query = select(schema.shards.c.worker)
    with Store(site.settings.store).read() as connection:
        return connection.scalars(query).all()


def check_manual(site):
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "sql.md").read_text(), re.DOTALL)
    assert len(queries) >= 4
    with Store(site.settings.store).read() as connection:
        for query in queries:
            rows = connection.exec_driver_sql(query).all()
            assert rows, query
            assert None not in rows[0], query


def test_one_worker_two_workers_celery_and_a_killed_run_agree(tmp_path, cluster):
    study = planted(30, 1000, effect=2.0)

    def command(site, workers):
        site.variables["PYTHONPATH"] = str(PLUGIN / "pacing")
        if workers == 2:
            site.order("pair")
        return ["run", site.job(JOB, study), "--out", "out", "--workers", workers]

    one, two = Site(tmp_path / "one"), Site(tmp_path / "two")
    one.call(*command(one, 1))
    expected = tables(one.folder / "out")
    assert {"markers/markers.csv", "validate/predictions.csv", "search/panels.csv"} < set(expected)
    assert len(workers_of(one)) > 20

    two.call(*command(two, 2))
    assert len(set(workers_of(two))) == 2

    with Site(tmp_path / "killed") as killed:
        for step in ("validate.test", "search.fit"):
            killed.order(f"hold-{step}")
            run = killed.start(*command(killed, 2))
            until((killed.orders / f"reached-{step}").exists, step)
            run.kill()
            killed.lift(f"hold-{step}")
        assert "resuming" in killed.call(*command(killed, 1)).stderr

    on_cluster = command(cluster, 2)
    cluster.start("worker", "--concurrency", 2)
    cluster.call(*on_cluster)
    assert len(set(workers_of(cluster))) == 2

    for site in (two, killed, cluster):
        assert tables(site.folder / "out") == expected
        assert site.summary("out") == one.summary("out")
    check_manual(one)
    check_manual(cluster)


def test_prognosis_is_the_same_on_one_worker_two_and_celery(tmp_path, cluster):
    study, random = planted(60, 200), np.random.default_rng(0)
    waits = random.exponential(np.exp(-study.values[:, :3].sum(axis=1) / 2))
    sheet = pd.DataFrame(
        {"time": waits, "event": (random.random(60) < 0.7) * 1, "age": random.normal(60, 9, 60)},
        pd.Index(study.samples, name="sample"),
    )

    def run(site, workers):
        site.variables["PYTHONPATH"] = str(PLUGIN / "pacing")
        if workers == 2:
            site.order("pair")
        job = site.job("[markers]\n[validate]\nrepeats = 2\n[search]\nouter_folds = 3", study)
        outcome = 'time = "time"\nevent = "event"\ncovariates = ["age"]'
        job.write_text(job.read_text().replace('label = "label"', outcome))
        sheet.to_csv(site.folder / "samples.csv")
        site.call("run", job, "--out", "out", "--workers", workers)
        assert len(set(workers_of(site))) == workers
        return tables(site.folder / "out"), site.summary("out")

    expected = run(Site(tmp_path / "one"), 1)
    assert expected[1]["validate"]["c_index"] > 0.6
    assert run(Site(tmp_path / "two"), 2) == expected
    cluster.start("worker", "--concurrency", 2)
    assert run(cluster, 2) == expected
