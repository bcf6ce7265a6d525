"""A time to an event and a measured value through `validate` and `search`, and added value."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

from panelforge.core.errors import InputError
from panelforge.methods.survival.curves import kaplan_meier
from panelforge.tasks.job import Job
from panelforge.tasks.locked.model import Scoring
from panelforge.tasks.spec import JobSpec
from tests.studies import compute, locked_model, make_study

QUICK = {"signature_permutations": 0, "repeats": 1}


def cohort(outcome, seed, samples=150, effect=1.6, echo=0.0, stage_effect=0.0):
    """Five genes carry `effect`; five others only `echo` the stage."""
    random = np.random.default_rng(seed)
    values, stage = random.normal(size=(samples, 200)), random.integers(0, 3, samples)
    values[:, 5:10] += echo * stage[:, None]
    signal = effect * values[:, :5].sum(axis=1) / np.sqrt(5) + stage_effect * (stage - 1)
    details = {}
    if stage_effect:
        ages = [f"{age:.0f}" if age < 75 else "" for age in random.normal(60, 10, samples)]
        details["covariates"] = {"stage": [("I", "II", "III")[at] for at in stage], "age": ages}
    if outcome == "classes":
        return make_study(values, (1.5 * signal + random.logistic(size=samples) > 0) * 1, **details)
    if outcome == "value":
        return make_study(
            values,
            responses=(50 + 10 * signal + 5 * random.normal(size=samples)).tolist(),
            **details,
        )
    times, limits = (
        random.exponential(10 * np.exp(-signal)).round(1),
        random.exponential(25, samples).round(1),
    )
    return make_study(
        values,
        times=np.minimum(times, limits).tolist(),
        events=(times <= limits).tolist(),
        **details,
    )


def harrell(rows):
    time, event, risk = (rows[name].to_numpy()[:, None] for name in ("time", "event", "risk"))
    event = event > 0
    comparable = event & ((time < time.T) | ((time == time.T) & ~event.T))
    return (comparable * (np.sign(risk - risk.T) + 1) / 2).sum(), comparable.sum()


def test_harrells_c_follows_from_the_predictions():
    results = compute(cohort("survival", 0), validate=QUICK | {"pipelines": [{"sizes": [5]}]})
    pairs = np.sum(
        [harrell(rows) for _, rows in results.table("validate/predictions").groupby("split")],
        axis=0,
    )
    summary = results.summaries["validate"]
    assert summary["c_index"] == pytest.approx(pairs[0] / pairs[1], abs=1e-6)
    assert summary["c_index_low"] > 0.6
    assert {"uno_c", "horizon_auc", "brier"} <= set(summary)


def test_r2_and_the_mean_error_follow_from_the_predictions():
    results = compute(cohort("value", 0), validate=QUICK | {"pipelines": [{"selector": "lasso"}]})
    rows, summary = results.table("validate/predictions"), results.summaries["validate"]
    assert summary["r2"] == pytest.approx(r2_score(rows["value"], rows["predicted"]), abs=1e-6)
    assert summary["mean_error"] == pytest.approx(
        mean_absolute_error(rows["value"], rows["predicted"])
    )
    assert summary["r2"] > 0.6


@pytest.mark.parametrize("analysis", ["validate", "search"])
@pytest.mark.parametrize(
    ("outcome", "name", "chance"), [("survival", "c_index", 0.5), ("value", "r2", 0)]
)
def test_noise_is_at_chance_and_a_signal_is_found(analysis, outcome, name, chance):
    table = {analysis: QUICK if analysis == "validate" else {"subsamples": 0, "generations": 100}}
    noise = [
        compute(cohort(outcome, seed, 80, 0), **table).summaries[analysis] for seed in range(5)
    ]
    assert np.mean([own[name] for own in noise]) == pytest.approx(chance, abs=0.07)
    assert all(own[f"{name}_low"] < chance for own in noise)
    results = compute(cohort(outcome, 0), **table)
    assert results.summaries[analysis][f"{name}_low"] > chance
    assert len({"g0", "g1", "g2", "g3", "g4"} & set(results.summaries[analysis]["panel"])) >= 4


def test_a_locked_model_gives_risk_groups_and_true_chances():
    results = compute(
        cohort("survival", 0, 300), validate=QUICK | {"horizon": 8, "permutations": 3}
    )
    assert results.summaries["validate"]["chance"]["p"] == 1 / 4
    calls = locked_model(results).score(cohort("survival", 1, 2000), Scoring()).table()
    assert (calls["risk_group"] == "high").mean() == pytest.approx(0.5, abs=0.08)
    for _, rows in calls.groupby("risk_group"):
        observed = kaplan_meier(rows["time"].to_numpy(), rows["event"].to_numpy() > 0).survival_at(
            8
        )
        assert rows["event_free"].mean() == pytest.approx(observed, abs=0.07)
    low, high = results.documents["validate/figures/held_out"]["risk_groups"]
    assert low["at_risk"][0] + high["at_risk"][0] == 300
    assert low["at_risk"][1] > high["at_risk"][1]


@pytest.mark.parametrize("outcome", ["classes", "survival", "value"])
def test_genes_that_echo_the_stage_add_nothing_and_true_ones_do(outcome):
    def added(seed, effect):
        study = cohort(outcome, seed, 200, effect, echo=2.0, stage_effect=1.0)
        return compute(study, validate=QUICK).summaries["validate"]["added_value"]

    echoes = [added(seed, 0.0) for seed in range(3)]
    assert np.mean([own["estimate"] for own in echoes]) < 0.01
    assert all(own["low"] < 0 for own in echoes)
    assert all(own["ratio"] is None or own["ratio"]["low"] < 1 for own in echoes)
    true = added(0, 2.0)
    assert true["low"] > 0
    assert true["both"]["estimate"] - true["clinic"]["estimate"] == pytest.approx(true["estimate"])
    assert true["ratio"] is None or true["ratio"]["low"] > 1


def test_a_model_asks_for_its_covariates_by_name():
    new = cohort("survival", 1, stage_effect=1.0)
    results = compute(
        replace(cohort("survival", 0, stage_effect=1.0), cohorts={"new": new}), validate=QUICK
    )
    model = locked_model(results)
    assert results.summaries["validate"]["added_value"]["estimate"] > 0.03
    assert (
        model.score(new, Scoring()).estimate().measures["c_index"].value
        == results.summaries["validate"]["c_index"]
    )
    with pytest.raises(InputError, match="clinical columns 'stage', 'age'"):
        model.score(replace(new, covariates={}), Scoring())
    with pytest.raises(InputError, match=r"takes .*, not 'IV'"):
        model.score(replace(new, covariates=new.covariates | {"stage": ["IV"] * 150}), Scoring())


@pytest.mark.parametrize(
    "table", [{"scheme": "loo"}, {"scheme": "batch"}, {"train_sizes": [30], "repeats": 5}]
)
@pytest.mark.parametrize(
    ("outcome", "name", "least"), [("survival", "c_index", 0.65), ("value", "r2", 0.4)]
)
def test_every_scheme_serves_every_outcome(table, outcome, name, least):
    study = replace(
        cohort(outcome, 0, 60),
        batches=[str(row % 3) for row in range(60)],
        groups=[str(row % 30) for row in range(60)],
    )
    pipelines = [{"features": ["g0", "g1", "g2", "g3", "g4"]}]
    summary = compute(
        study, validate={"pipelines": pipelines, "permutations": 2, **table}
    ).summaries["validate"]
    assert summary[name] > least
    assert summary["chance"]["p"] == 1 / 3


def test_too_few_events_are_refused():
    study = replace(cohort("survival", 0), events=[True] * 3 + [False] * 147)
    with pytest.raises(InputError, match="There are 3 events"):
        compute(study, validate={})


def test_covariates_that_score_below_chance_are_no_credit_to_the_panel():
    found = [
        compute(cohort("survival", seed, 60, stage_effect=1e-9), validate=QUICK).summaries[
            "validate"
        ]["added_value"]
        for seed in range(6)
    ]
    useless = [own for own in found if own["clinic"]["estimate"] < 0.5]
    assert useless
    for own in useless:
        assert own["estimate"] == pytest.approx(own["both"]["estimate"] - 0.5)


def test_the_default_cox_lasso_stops_at_half_the_events():
    study = cohort("survival", 0, samples=90)
    assert 40 <= sum(study.events) < 60
    spec = Job.resolve(JobSpec.parse({"validate": {}}), study).spec.analyses["validate"]
    assert [own.sizes[-1] for own in spec.pipelines] == [100, 20]
