import numpy as np
import pytest

from panelforge.methods.lasso.path import Response
from panelforge.methods.stability import (
    SUBSAMPLES,
    _Shuffler,
    count_selections,
    stability,
    subsample_seconds,
)
from panelforge.methods.streams import Stream


def select(values, response, seed=0, subsamples=10, **design):
    counts = count_selections(values, response, Stream(seed), range(subsamples), **design)
    return stability(counts, subsamples)


def response_to(family, signal):
    ranks = signal.argsort().argsort()
    if family == "cox":
        return Response(family, (len(ranks) - ranks) // 2, np.arange(len(ranks)) % 4 > 0)
    cuts = {"logistic": [0.7], "multinomial": [0.5, 0.8, 0.95]}.get(family)
    if cuts is None:
        return Response(family, signal)
    y = np.searchsorted(cuts, ranks / len(ranks))
    return Response(family, y, weights=1 / np.bincount(y)[y])


def test_most_of_ten_shifted_features_are_found():
    found, false = 0, 0
    for seed in range(4):
        values, y = np.random.default_rng(seed).normal(size=(150, 2000)), np.arange(150) % 2
        values[y == 1, :10] += 0.75
        called = select(values, Response("logistic", y), seed, SUBSAMPLES).fdr <= 0.1
        found, false = found + called[:10].sum(), false + called[10:].sum()
    assert found > 24
    assert false <= 4


@pytest.mark.parametrize("family", ["logistic", "multinomial", "cox", "linear"])
def test_shards_sum_to_the_whole_and_find_the_signal(family):
    random = np.random.default_rng(1)
    values = random.normal(size=(120, 300))
    values[:, 200:] = 0.1
    response = response_to(family, values[:, 3] + random.normal(size=120) / 2)
    design = {"covariates": values[:, :2], "batches": np.arange(120) % 3}
    whole, *shards = (
        count_selections(values, response, Stream(5), numbers, **design)
        for numbers in (range(8), range(3), range(3, 8))
    )
    assert np.array_equal(whole, sum(shards))
    found = stability(whole, 8)
    assert (found.frequency[3], found.fdr[3]) == (1, 1 / 40)
    assert not found.frequency[[0, 1, *range(200, 300)]].any()
    assert (found.fdr[200:] == 1).all()
    assert (np.diff(found.fdr[np.argsort(found.score)]) <= 0).all()


@pytest.mark.parametrize("kind", ["groups", "batches", "covariates"])
def test_a_declared_design_removes_the_discoveries_that_it_causes(kind):
    naive = aware = 0
    for seed in range(15):
        random = np.random.default_rng(seed)
        codes = np.arange(96) % (16 if kind == "groups" else 2)
        values = random.normal(size=(96, 200)) + random.normal(size=(16, 200))[codes]
        y = (codes + (kind != "groups") * (random.random(96) < 0.2)) % 2
        design = {kind: codes[:, None] * 1.0 if kind == "covariates" else codes}
        naive += select(values, Response("logistic", y), seed, 4).fdr.min() <= 0.1
        aware += select(values, Response("logistic", y), seed, 4, **design).fdr.min() <= 0.1
    assert naive == 15
    assert aware <= 4


@pytest.mark.parametrize("family", ["logistic", "multinomial", "cox", "linear"])
def test_correlated_noise_seldom_gives_a_discovery(family):
    studies = 0
    for seed in range(40):
        random = np.random.default_rng([seed, len(family)])
        values = random.normal(size=(60, 200)) + random.normal(size=(60, 10)).repeat(20, axis=1)
        response = response_to(family, random.normal(size=60))
        studies += select(values, response, seed, 4, shuffles=19).fdr.min() <= 0.1
    # Four are expected, and more than nine have a chance of 0.5%.
    assert studies <= 9


def test_halves_and_shuffles_respect_groups_and_batches():
    groups = np.repeat(np.arange(12), [1, 2, 3] * 4)
    batches, y = groups // 6, groups % 2
    y[groups == 5] = [0, 1, 1]
    shuffler = _Shuffler(Response("logistic", y), groups, batches)
    one, other = (shuffler.half(np.random.default_rng(0), side) for side in (0, 1))
    assert sorted([*one, *other]) == list(range(24))
    assert not set(groups[one]) & set(groups[other])
    assert np.bincount(np.unique(groups[one]) // 6).tolist() == [3, 3]
    donors = np.array([shuffler.donors(np.random.default_rng(seed)) for seed in range(30)])
    assert (batches[donors] == batches).all()
    assert (np.sort(donors[:, groups == 5]) == np.flatnonzero(groups == 5)).all()
    assert y[donors].std(axis=0).all()
    for group in range(12):
        assert not np.ptp(groups[donors][:, groups == group], axis=1).any()


def test_the_cost_stops_growing_with_the_samples():
    assert subsample_seconds(200, 3000) < subsample_seconds(5000, 3000)
    assert subsample_seconds(5000, 3000) == subsample_seconds(50_000, 3000)


def test_a_tiny_class_does_not_hide_what_marks_the_large_ones():
    y = np.repeat(np.arange(6), [50, 40, 25, 20, 10, 5])
    values = np.random.default_rng(0).normal(size=(150, 1000))
    values[y % 2 == 1, :10] += 1.1
    found = select(values, Response("multinomial", y, weights=1 / np.bincount(y)[y]), subsamples=20)
    assert (found.fdr[:10] <= 0.1).sum() >= 8
