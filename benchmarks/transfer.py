"""Locked models on other platforms: `python -m benchmarks.transfer`.

Each ordered pair of five breast cohorts trains the default `validate` on oestrogen-receptor status
in the first, on the genes that both measure, and scores the second as `predict` does.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from panelforge.tasks.locked.model import Scoring
from tests.studies import compute, locked_model, read_shared

COHORTS = ("nki150", "vdx150", "expo", "tcga_rnaseq", "gse4335")
SUBSAMPLES = 5


def on_genes(study, genes):
    columns = pd.Index(study.features).get_indexer(genes)
    values = np.ascontiguousarray(study.values[:, columns])
    return replace(study, values=values, features=genes, feature_columns={}, symbols=None)


def measure(model, study, name, **scoring):
    return model.score(study, Scoring(any_scale=True, **scoring)).estimate().measures[name].value


def one_pair(first, second):
    genes = sorted(set(first.features) & set(second.features))
    first, second, random = (
        on_genes(first, genes),
        on_genes(second, genes),
        np.random.default_rng(0),
    )
    table = {"signature_permutations": 0, "repeats": 2}
    plain, ranked = (
        locked_model(compute(first, preprocess={"transform": transform}, validate=table))
        for transform in ("auto", "rank")
    )
    positive = np.array(second.labels) == second.positive
    cases, controls = np.flatnonzero(positive), np.flatnonzero(~positive)
    rare = (
        second.take(np.r_[controls, random.choice(cases, round(len(controls) / 6), replace=False)])
        for _ in range(SUBSAMPLES)
    )
    return {
        "as given": measure(plain, second, "balanced_accuracy"),
        "adjusted": measure(plain, second, "balanced_accuracy", adjust=True),
        "adjusted, 1 in 7 (accuracy)": np.mean(
            [measure(plain, own, "accuracy", adjust=True) for own in rare]
        ),
        "ranks, one at a time": measure(ranked, second, "balanced_accuracy"),
    }


if __name__ == "__main__":
    studies = {
        name: read_shared(f"breast_{name}", label="label", positive="ER_pos", drop_unlabelled=True)
        for name in COHORTS
    }
    pairs = {(a, b): one_pair(studies[a], studies[b]) for a, b in permutations(COHORTS, 2)}
    found = pd.DataFrame(pairs).T
    print(found.round(2).to_string(), found.mean().round(3).to_string(), sep="\n\n")
