"""A locked model on another platform or assay."""

from dataclasses import replace

import numpy as np
import pytest

from panelforge.core.errors import InputError
from panelforge.tasks.locked.model import Scoring
from tests.studies import compute, locked_model, make_study

QUICK = {"signature_permutations": 0, "repeats": 1}
LEVELS = np.random.default_rng(0).uniform(6, 11, 300)


def cohort(seed, cases=60, controls=60, platform=0):
    """Twenty genes rise or fall. Another `platform` shifts and stretches every gene its own way."""
    random, ill = np.random.default_rng(seed), np.arange(cases + controls) < cases
    values = random.normal(size=(len(ill), 300)) * 0.6 + np.outer(
        ill - 0.5, np.r_[[1.2, -1.2] * 10, [0] * 280]
    )
    values[:, 20] = values[:, 0] + 0.15 * random.normal(size=len(ill))
    if platform:
        own = np.random.default_rng(platform)
        values = values * own.uniform(0.6, 1.6, 300) + own.normal(0, 1, 300) - 3
    return make_study(values + LEVELS, np.where(ill, "case", "control"), positive="case")


def without(study, names):
    kept = [at for at, name in enumerate(study.features) if name not in names]
    return replace(
        study, values=study.values[:, kept], features=[study.features[at] for at in kept]
    )


def as_counts(study, seed=0):
    random = np.random.default_rng(seed)
    depths = random.uniform(0.5, 4, (len(study.samples), 1))
    return replace(study, values=random.poisson(np.exp2(study.values) * depths) * 1.0)


def accuracy(model, study, **scoring):
    return model.score(study, Scoring(**scoring)).estimate().measures["accuracy"].value


@pytest.fixture(scope="module")
def model():
    return locked_model(compute(cohort(1), validate=QUICK | {"pipelines": [{"sizes": [10]}]}))


@pytest.mark.parametrize(("cases", "controls"), [(70, 70), (20, 120), (120, 20)])
def test_aligning_does_not_assume_the_training_mix(model, cases, controls):
    new = cohort(2, cases, controls, platform=1)
    with pytest.raises(InputError, match=r"typical sample's mean is .* ran from .*--adjust cohort"):
        model.score(new, Scoring())
    scored = model.score(replace(new, labels=None), Scoring(adjust=True)).table()
    assert (scored["predicted"] == new.labels).mean() > 0.95
    assert scored["probability"].mean() == pytest.approx(cases / 140, abs=0.05)


def test_counts_are_aligned_to_a_model_of_arrays_and_a_small_cohort_is_refused(model):
    assert accuracy(model, as_counts(cohort(2, platform=1)), adjust=True) > 0.93
    with pytest.raises(InputError, match="too small to align"):
        model.score(cohort(2, 4, 4), Scoring(adjust=True))


def test_a_job_aligns_only_the_cohorts_that_need_it_and_pools_them():
    cohorts = {"ours": cohort(2), "theirs": as_counts(cohort(3, 30, 90, platform=1))}
    results = compute(replace(cohort(1), cohorts=cohorts), validate=QUICK)
    ours, theirs = results.summaries["validate"]["cohorts"]
    assert (ours["aligned"], theirs["aligned"]) == (False, True)
    assert theirs["balanced_accuracy"] > 0.85 > theirs["as_given"]["balanced_accuracy"]
    assert theirs["accuracy"] == accuracy(locked_model(results), cohorts["theirs"], adjust=True)
    rows = results.table("validate/cohorts")
    assert list(rows["cohort"]) == ["ours", "theirs", "theirs", "pooled"]
    assert rows["accuracy"].iloc[-1] == pytest.approx((ours["accuracy"] + theirs["accuracy"]) / 2)


def test_each_cohort_in_turn_is_left_out():
    cohorts = {"b": cohort(2, platform=1), "c": as_counts(cohort(3, platform=2))}
    results = compute(replace(cohort(1), cohorts=cohorts), validate={"scheme": "cohort"})
    assert list(results.table("validate/splits")["held_out"].unique()) == [120]
    assert results.summaries["validate"]["splits"] == 3
    assert results.summaries["validate"]["accuracy"] > 0.9


def test_ranks_score_one_sample_on_any_monotone_scale_from_few_genes():
    ranked = locked_model(compute(cohort(1), preprocess={"transform": "rank"}, validate=QUICK))
    new = cohort(2, 15, 15, platform=1)
    together = ranked.score(new, Scoring()).table()
    assert (together["predicted"] == new.labels).mean() > 0.8
    needed = {*ranked.file.features, *ranked.file.reference.features}
    assert len(needed) <= 130
    alone = without(replace(new, values=np.exp2(new.values)), set(new.features) - needed).take([3])
    assert (
        ranked.score(alone, Scoring()).table()["probability"].item() == together["probability"][3]
    )


def test_absent_genes_are_never_filled_silently():
    signature = {"features": ["g0", "g1", "g2", "g3"]}
    model, new = (
        locked_model(compute(cohort(1), validate=QUICK | {"pipelines": [signature]})),
        cohort(2),
    )
    with pytest.raises(
        InputError, match=r"g0\. They hold 2\d% .* cost about 0\.0.*g20 for g0.*--allow-absent"
    ):
        model.score(without(new, ["g0"]), Scoring())
    whole = model.score(new, Scoring()).table()["probability"]
    stood_in, filled = (
        model.score(without(new, lost), Scoring(allow_absent=True))
        for lost in (["g0"], ["g0", *new.features[4:21]])
    )
    gaps = [np.abs(own.table()["probability"] - whole).mean() for own in (stood_in, filled)]
    assert gaps[0] < gaps[1] / 2
    assert "g20 for g0" in stood_in.notes[-1]
    with pytest.raises(InputError, match="too many"):
        model.score(without(new, new.features[:21]), Scoring(allow_absent=True))


def test_a_model_of_counts_needs_no_unrelated_gene_and_can_be_a_targeted_assay():
    study, new = as_counts(cohort(1)), as_counts(cohort(2), 1)
    table = QUICK | {"pipelines": [{"sizes": [10]}]}
    usual = locked_model(compute(study, validate=table))
    assert accuracy(usual, without(new, new.features[-40:])) > 0.95
    targeted = locked_model(compute(study, preprocess={"references": 8}, validate=table))
    needed = {*targeted.file.features, *targeted.file.reference.features}
    assert len(needed) == 18
    assay = without(new, set(new.features) - needed)
    assert accuracy(targeted, assay) == accuracy(targeted, new) > 0.93
    with pytest.raises(InputError, match=r"preprocess\.references"):
        usual.score(assay, Scoring(allow_absent=True))


def test_one_drifted_assay_is_noticed_among_steady_ones(model):
    new, name = cohort(2), model.file.features[0]
    assert not model.needs_alignment(new)
    assert not model.needs_alignment(cohort(2, cases=0))
    drifted = replace(new, values=new.values + 4 * (np.array(new.features) == name))
    assert model.needs_alignment(drifted)
    with pytest.raises(InputError, match=f"median of {name} lies over 2 SDs"):
        model.score(drifted, Scoring())
    assert accuracy(model, drifted, adjust=True) > 0.95
