"""Held-out accuracy of the default search beside joint RFE, at 40 features on the same folds.

`python -m benchmarks.search_quality [WORD ...]`. The figures depend on no clock.
"""

import sys
from functools import partial

import numpy as np
import pytest
from scipy import stats

from tests.studies import compute, make_study, real_study

CEILING = 0.97


def simulated(kind, classes, seed, samples=100, features=1000):
    """Genes in correlated blocks of 20, with a signal of one of three kinds."""
    random, labels = np.random.default_rng(1000 + seed), np.arange(samples) % classes
    blocks = np.repeat(random.normal(size=(samples, features // 20)), 20, axis=1)
    values = 0.8 * random.normal(size=(samples, features)) + 0.6 * blocks
    boost = 1.0 if classes == 2 else 1.6
    for marker in range(
        {"redundant": 2 * classes + 2, "interacting": 3 * classes}.get(kind, 10 * classes)
    ):
        shift, factor = boost * (labels == marker % classes), random.normal(size=samples)
        if kind == "redundant":  # twenty noisy copies of each informative factor
            copies = 0.66 * random.normal(size=(samples, 20))
            values[:, 20 * marker : 20 * marker + 20] = 0.75 * (factor + shift)[:, None] + copies
        elif kind == "interacting":  # a weak gene, and a partner that only cancels its noise
            pair = factor[:, None] + 0.45 * random.normal(size=(samples, 2))
            values[:, 2 * marker : 2 * marker + 2] = pair + np.outer(0.75 * shift, [1, 0])
        else:
            values[:, 13 * marker] += random.uniform(0.3, 0.8) * shift
    return make_study(values, labels)


def spectra():
    study = real_study("seldi_panin_mouse")
    return make_study(study.values, study.labels, features=study.features, spectra=True)


# Name, whether the fitness's constants were chosen on it, the studies, and repeats of five folds.
STUDIES = [
    ("nci60_61", "chosen", [partial(real_study, "nci60_61")], 10),
    ("vantveer_breast", "chosen", [partial(real_study, "vantveer_breast")], 10),
    ("alon_colon", "chosen", [partial(real_study, "alon_colon")], 10),
    ("seldi_panin_mouse", "chosen", [spectra], 5),
    ("tcga_rnaseq_11", "chosen on 176 samples", [partial(real_study, "tcga_rnaseq_11")], 1),
    ("gcm190_filtered", "confirmed", [partial(real_study, "gcm190_filtered")], 5),
    ("bladder_u133a", "confirmed", [partial(real_study, "bladder_u133a")], 10),
    ("golub", "confirmed", [partial(real_study, "golub")], 10),
    ("khan_srbct", "confirmed", [partial(real_study, "khan_srbct")], 5),
    *(
        (
            f"simulated: {kind}, {classes} classes",
            "new draws",
            [partial(simulated, kind, classes, seed) for seed in range(6)],
            1,
        )
        for kind in ("redundant", "interacting", "sparse")
        for classes in (2, 5)
    ),
]


def accuracies(study, repeats, **settings):
    search = {"size": 40, "outer_repeats": repeats, "subtypes": False, **settings}
    results = compute(study, seed=2027, preprocess={"top_variance": 1000}, search=search)
    return results.table("search/performance").set_index("pipeline")["accuracy"]


def main(words):
    print("| Study | Role | Search | Joint RFE | Filter | All 1,000 | Search less RFE |")
    print("|---|---|--:|--:|--:|--:|--:|")
    gains = {}
    for name, role, studies, repeats in STUDIES:
        if words and not any(word in name for word in words):
            continue
        try:
            mean = 100 * sum(accuracies(study(), repeats) for study in studies) / len(studies)
        except pytest.skip.Exception:
            continue
        gain = mean["search"] - mean["rfe"]
        if min(mean["search"], mean["rfe"]) < 100 * CEILING:
            gains[name] = gain
        cells = " | ".join(f"{mean[method]:.1f}" for method in ("search", "rfe", "filter", "all"))
        print(f"| {name} | {role} | {cells} | {gain:+.1f} |", flush=True)
    real = [gain for name, gain in gains.items() if not name.startswith("simulated")]
    for title, values in (("Real studies", real), ("All", list(gains.values()))):
        if len(values) > 1:
            low, high = stats.ttest_1samp(values, 0).confidence_interval()
            print(f"{title} below the ceiling: {np.mean(values):+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main(sys.argv[1:])
