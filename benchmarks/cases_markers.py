"""Permutation tests of every feature, per permutation."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from benchmarks.harness import Case, seconds
from panelforge.methods.markers.moderation import VariancePrior
from panelforge.methods.markers.statistics import centre_pairs
from panelforge.methods.resampling.design import Design
from panelforge.methods.resampling.permutations import permuted_labels
from panelforge.methods.streams import Stream
from panelforge.methods.survival.cox import martingale_residuals
from tests.marker_twins import plain_test
from tests.studies import planted

CHECKED = 40
"""The small job's permutations, each of which the plain twin repeats."""


def study_of(samples, features, classes=2, missing=0.0, replicates=1, paired=False):
    study = planted(samples, features, classes, markers=20, effect=1.0)
    study.values[np.random.default_rng(1).random(study.values.shape) < missing] = np.nan
    rows = np.arange(samples)
    if paired:
        return replace(study, groups=[f"p{row // 2:04}" for row in rows])
    if replicates > 1:
        groups = [f"p{row % classes}-{row // (classes * replicates):04}" for row in rows]
        return replace(study, groups=groups)
    return study


def design_of(study):
    return Design.of(study.labels, study.groups)


def shuffles(study, count):
    return permuted_labels(design_of(study), Stream(1, ("markers",)), range(count))


def nilearn_fit(study, permutations):
    from nilearn.mass_univariate import permuted_ols

    labels = design_of(study).labels[:, None].astype(float)
    with warnings.catch_warnings(action="ignore"):
        return permuted_ols(labels, study.values, n_perm=permutations, random_state=0, verbose=0)


def nilearn_seconds(study):
    count = int(5e8 / study.values.size)
    few = seconds(partial(nilearn_fit, study, 5), repeats=2)
    return (seconds(partial(nilearn_fit, study, 5 + count)) - few) / count


def products(study, statistic):
    """Labels to statistics by NumPy's matrix products, with all that can be done once done."""
    values, classes = study.values, len(study.classes)
    if statistic == "wilcoxon":
        values = rankdata(values, axis=0)
    elif statistic == "paired":
        values = centre_pairs(values)
    known = (~np.isnan(values)).astype(float)
    gaps = not known.all()
    values = np.nan_to_num(values - np.nanmean(values, axis=0))
    squares = values**2
    n, total = known.sum(axis=0) if gaps else len(values), squares.sum(axis=0)
    codes = np.arange(1 if classes == 2 and statistic != "f" else 0, classes)[:, None]

    def scores(labels):
        inside = (labels == codes).astype(float)
        n1 = inside @ known if gaps else inside.sum(axis=1, keepdims=True)
        n0, s = n - n1, inside @ values
        if statistic == "f":
            between = (s**2 / n1).sum(axis=0, keepdims=True)
            return between / (total - between) * (n - classes) / (classes - 1)
        if statistic == "wilcoxon":
            return s / np.sqrt(n1 * n0 * (n + 1) / 12)
        if statistic in ("t", "paired"):
            r = s * np.sqrt(n / (n1 * n0) / total)
            return r * np.sqrt((n - 2 if statistic == "t" else n1 - 1) / (1 - r**2))
        q = inside @ squares
        v1, v0 = (q - s**2 / n1) / (n1 - 1), (total - q - s**2 / n0) / (n0 - 1)
        spread = np.sqrt(v1) + np.sqrt(v0) if statistic == "s2n" else np.sqrt(v1 / n1 + v0 / n0)
        return (s / n1 + s / n0) / spread

    return scores


def products_seconds(study, statistic):
    scores = products(study, statistic)
    observed = np.abs(scores(design_of(study).labels)).ravel()
    order, labellings = np.argsort(observed), shuffles(study, CHECKED)

    def work():
        raw, step_down = np.zeros((2, len(observed)), dtype=np.int64)
        bars = observed[order]
        for labels in labellings:
            null = np.abs(scores(labels)).ravel()[order]
            raw += null >= bars
            step_down += np.maximum.accumulate(null) >= bars

    return seconds(work, repeats=2) / CHECKED


def agrees(study, out, statistic, peer):
    scores, design = products(study, statistic), design_of(study)
    observed = scores(design.labels)
    p, p_maxt, _ = plain_test(observed, np.array(list(map(scores, shuffles(study, CHECKED)))))
    table = pd.read_csv(out / "markers" / "markers.csv")
    table["column"] = table["feature"].str[1:].astype(int)
    table = table.sort_values(["class", "column"])
    expected = [("statistic", observed), ("p", p), ("p_maxt", p_maxt)]
    if peer == "nilearn":
        expected.append(("statistic", nilearn_fit(study, 0)["t"]))
    return all(np.allclose(table[name], np.ravel(values)) for name, values in expected)


def case(name, statistic, permutations, shape, peer="NumPy products", target=10, **details):
    return Case(
        name=f"markers: {name}, {shape[0]:,} × {shape[1]:,}",
        study=partial(study_of, *shape, **details),
        job=lambda units: {"markers": {"statistic": statistic, "permutations": units}},
        units=(CHECKED, permutations),
        peer_name=peer,
        peer=nilearn_seconds
        if peer == "nilearn"
        else partial(products_seconds, statistic=statistic),
        target=target,
        agrees=partial(agrees, statistic=statistic, peer=peer),
    )


def timed_study(samples, features):
    study, random = study_of(samples, features), np.random.default_rng(2)
    times, events = random.exponential(size=samples), random.random(samples) < 0.6
    return replace(study, labels=None, positive=None, times=times.tolist(), events=events.tolist())


def model_products(study):
    """The outcome as a regressor, and the squared statistics that one product with it gives."""
    values = study.values - study.values.mean(axis=0)
    totals, n = np.square(values).sum(axis=0), len(values)
    if study.times is not None:
        outcome = martingale_residuals(np.array(study.times), np.array(study.events))
    else:
        outcome = design_of(study).labels - design_of(study).labels.mean()
    outcome = outcome / np.linalg.norm(outcome)
    variances = (totals - (outcome @ values) ** 2) / (n - 2)
    prior = VariancePrior.of(variances, np.full(len(totals), n - 2.0), None)
    offsets = totals + prior.freedom * prior.variances

    def squares(regressor):
        explained = (regressor @ values) ** 2
        if study.times is not None:
            return (n - 1) * explained / totals
        return (n - 2 + prior.freedom) * explained / (offsets - explained)

    return outcome, squares


def model_seconds(study):
    outcome, squares = model_products(study)
    order, random = np.argsort(observed := squares(outcome)), np.random.default_rng(0)

    def work():
        raw, step_down = np.zeros((2, len(observed)), dtype=np.int64)
        bars = observed[order]
        for _ in range(CHECKED):
            null = squares(random.permutation(outcome))[order]
            raw += null >= bars
            step_down += np.maximum.accumulate(null) >= bars

    return seconds(work, repeats=2) / CHECKED


def model_agrees(study, out):
    """The ranks table holds the statistic that is permuted."""
    outcome, squares = model_products(study)
    ranks = pd.read_csv(out / "markers" / "ranks.csv")
    return np.allclose(ranks["statistic"] ** 2, squares(outcome)[ranks["feature"].str[1:].map(int)])


def model_case(name, study, permutations, shape):
    return Case(
        name=f"markers: {name}, {shape[0]:,} × {shape[1]:,}",
        study=partial(study, *shape),
        job=lambda units: {"markers": {"permutations": units}},
        units=(CHECKED, permutations),
        peer_name="NumPy products",
        peer=model_seconds,
        target=10,
        agrees=model_agrees,
    )


BARRIER, RAMASWAMY, TALL = (57, 22_283), (190, 16_063), (1204, 3556)

CASES = [
    model_case("moderated t", study_of, 100_000, (200, 20_000)),
    model_case("Cox scores", timed_study, 40_000, (200, 20_000)),
    case("maxT", "t", 100_000, BARRIER, "nilearn", 40),
    case("maxT", "t", 1_000_000, (40, 1000), "nilearn"),
    case("maxT", "t", 20_000, (57, 222_830), "nilearn", 20),
    case("maxT", "t", 40_000, TALL, "nilearn", 20),
    case("maxT, groups", "t", 100_000, BARRIER, replicates=2),
    case("maxT, 1% missing", "t", 20_000, TALL, missing=0.01),
    case("Welch", "welch", 50_000, BARRIER),
    case("Wilcoxon", "wilcoxon", 100_000, BARRIER),
    case("paired t", "paired", 100_000, (56, 22_283), paired=True),
    case("F, 14 classes", "f", 8000, RAMASWAMY, classes=14),
    case("S2N, 14 classes", "s2n", 6000, RAMASWAMY, target=25, classes=14),
    case("S2N, 14 classes, 1% missing", "s2n", 5000, RAMASWAMY, classes=14, missing=0.01),
]
