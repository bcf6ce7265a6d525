"""Finished jobs that between them draw every figure of the report."""

from dataclasses import replace
from functools import cache

import numpy as np

from tests.studies import compute, make_study, planted

MARKUP = "<img src=x onerror=alert(1)> & $\\frac{$ 癌"
SEARCH = {"generations": 10, "runs": 2, "size": 5, "outer_folds": 2, "subtypes": False}


def marked_up():
    """Two classes and every analysis, with text that a page or a figure could mistake."""
    study = planted(24, 60, markers=8)
    study.values[0, 0] = np.nan
    study = replace(
        study,
        labels=[f"_{label} {MARKUP}" for label in study.labels],
        positive=f"_c01 {MARKUP}",
        samples=[f"$s{row}$\x01" for row in range(24)],
        features=[f"</td>${feature}^$" for feature in study.features],
        batches=[MARKUP if row % 2 or row < 4 else "b" for row in range(24)],
        feature_columns={"description": [MARKUP] * 60},
        gene_sets={MARKUP: list(range(10))},
        notes=["</li><script>alert(1)</script>"],
        flow=[("Read", 25), ("Kept", 24)],
        sources={"<b>matrix.csv": "ab" * 32},
    )
    pipelines = [{"selector": "t", "sizes": [2, 8]}, {"selector": "all", "classifier": "knn"}]
    validate = {"train_sizes": [8, 16], "repeats": 5, "permutations": 3, "pipelines": pipelines}
    search = SEARCH | {"permutations": 2}
    found = compute(study, markers={}, validate=validate, search=search, cluster={"resamples": 5})
    return replace(found, name=MARKUP)


def two_classes():
    """With symbols, interactions, a copy of a marker and a panel too large for its table."""
    study, genes = planted(48, 1200, markers=8, effect=1.5), [f"SYM{at}X" for at in range(1200)]
    study.values[:, 20] = study.values[:, 8] + 0.2 * study.values[:, 20]
    pairs = [*np.random.default_rng(0).integers(16, 1200, size=(900, 2))]
    pairs += [(at, at + 1) for at in range(16)] + [(at, 100) for at in range(16)]
    study = replace(
        study,
        symbols=genes,
        interactions=[(genes[a], genes[b]) for a, b in pairs if a != b],
        gene_sets={"Cell cycle": list(range(16)), "Another": list(range(50, 90))},
    )
    pipelines = [{"selector": "t", "sizes": [30]}, {"selector": "s2n", "sizes": [1]}]
    pipelines += [{"selector": "all"}]
    validate = {"folds": 4, "repeats": 2, "pipelines": pipelines}
    search = SEARCH | {"min_size": 3}
    found = compute(study, markers={"permutations": 50}, validate=validate, search=search)
    return replace(found, name="Relapse in stage II")


def many_classes():
    study = planted(66, 100, classes=22, markers=4, effect=3)
    study = replace(
        study,
        labels=[
            f"Poorly differentiated carcinoma {label} of the upper tract" for label in study.labels
        ],
        features=["ENSG" + "0" * 80 + feature for feature in study.features],
        batches=[f"plate {row // 22}" for row in range(66)],
    )
    validate = {"folds": 3, "repeats": 1, "pipelines": [{"selector": "s2n", "sizes": [22]}]}
    return compute(study, markers={"permutations": 50}, validate=validate, cluster={"resamples": 3})


def spectra():
    mz, labels = np.linspace(1000, 3000, 400), np.arange(30) % 2
    heights = np.random.default_rng(0).uniform(1, 2, size=(30, 10))
    heights[:, 3] += 2 * labels
    values = heights @ np.exp(-(((mz - np.linspace(1300, 2900, 10)[:, None]) / 15) ** 2))
    values += np.random.default_rng(1).uniform(0, 0.05, size=values.shape)
    study = make_study(values, labels, features=[f"{point:.2f}" for point in mz], spectra=True)
    return compute(study, search=SEARCH | {"preset": "petricoin", "min_size": 4})


def survival():
    random = np.random.default_rng(0)
    values, ages = random.normal(size=(90, 40)), random.normal(60, 8, 90)
    due = 900 * random.exponential(np.exp(-values[:, :3].sum(axis=1) - (ages - 60) / 16))
    study = make_study(
        values,
        times=np.minimum(due, 2000).tolist(),
        events=(due < 2000).tolist(),
        covariates={"age": [f"{age:.0f}" for age in ages]},
    )
    validate = {"repeats": 1, "permutations": 4, "pipelines": [{"selector": "t", "sizes": [1, 3]}]}
    return compute(study, markers={"permutations": 50}, validate=validate)


def value():
    values = np.random.default_rng(0).normal(size=(40, 30))
    study = make_study(values[:, 1:], responses=(5e4 * values[:, :3].sum(axis=1)).tolist())
    return compute(study, markers={"permutations": 50}, search=SEARCH)


def cohorts():
    near, far = (
        replace(planted(40, 30, seed=seed), samples=[f"{seed}.{row}" for row in range(40)])
        for seed in (1, 2)
    )
    far = replace(far, values=3 * far.values + 9)
    study = replace(planted(40, 30), cohorts={"Leeds": near, "Lyon": far})
    return compute(
        study, validate={"repeats": 1, "pipelines": [{"selector": "t", "sizes": [2, 6]}]}
    )


JOBS = {
    job.__name__: cache(job)
    for job in (marked_up, two_classes, many_classes, spectra, survival, value, cohorts)
}
