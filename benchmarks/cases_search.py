"""A GA candidate: one leave-one-out of one panel, beside scikit-learn's."""

from functools import partial
from json import loads

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, _libsvm

from benchmarks.harness import Case, seconds
from panelforge.methods.resampling.design import encode
from tests.studies import make_study, planted, real_study
from tests.unit.test_scorers import plain_dlda, plain_map, plain_map_calls


def gcm():
    study = real_study("gcm190_filtered")
    return make_study(np.log2(study.values), study.labels)


def patients():
    """Pairs of samples, with a twentieth of the values missing."""
    study = planted(120, 1000, classes=4, markers=20, effect=0.6)
    values = np.where(np.random.default_rng(1).random((120, 1000)) < 0.05, np.nan, study.values)
    return make_study(values, study.labels, groups=[f"p{row % 60}" for row in range(120)])


def refit(estimator):
    return lambda x, y, groups: cross_val_predict(
        estimator, x, y, groups=groups, cv=LeaveOneGroupOut()
    )


def libsvm_calls(x, y, groups):
    """libsvm's own leave-one-out, with no Python between the fits."""
    _libsvm.set_verbosity_wrap(0)
    return _libsvm.cross_validation(np.ascontiguousarray(x), y * 1.0, len(y), kernel="linear")


def twin(predict):
    def calls(x, y, groups):
        return np.concatenate(
            [predict(x[groups != g], y[groups != g], x[groups == g]) for g in groups]
        )

    return calls


def inputs(study, columns, standardize):
    x = pd.DataFrame(study.values[:, columns])
    x = x.fillna(x.mean())
    x = (x - x.mean()) / x.std() if standardize else x
    return x.to_numpy(), encode(study.labels), encode(study.groups or range(len(x)))


def candidate(name, study, units, target, peer_name, calls, timed=None, **search):
    standardize = search.get("classifier") != "cluster_map"
    search = {"preset": "liu", "size": 40, "runs": 1} | search
    search |= {"outer_folds": 0, "subsamples": 0, "subtypes": False}

    def peer(study):
        # The most variable features, from which the search draws too.
        top = np.argsort(-np.nanstd(study.values, axis=0))[:1000]
        panels = [
            np.random.default_rng(n).choice(top, search["size"], replace=False) for n in range(3)
        ]
        work = [partial(timed or calls, *inputs(study, panel, standardize)) for panel in panels]
        return min(seconds(each, 2 if len(study.samples) < 300 else 1) for each in work)

    def agrees(study, out):
        panel = pd.read_csv(out / "search/panels.csv", dtype={"feature": str})
        x, y, groups = inputs(
            study, [study.features.index(f) for f in panel["feature"]], standardize
        )
        return abs((calls(x, y, groups) == y).mean() - panel["search_score"][0]) < 1e-9

    return Case(
        f"GA candidate, {name}",
        study,
        lambda generations: {
            "preprocess": {"top_variance": 1000},
            "search": search | {"generations": generations},
        },
        units,
        peer_name,
        peer,
        target,
        agrees,
        done=lambda out: loads((out / "summary.json").read_text())["search"]["evaluations"],
    )


def svm(kernel="linear"):
    """Timed at its usual tolerance, but checked at a tight one: the usual can flip a close call."""
    machine = partial(SVC, kernel=kernel, gamma="auto", coef0=1)
    return "`cross_val_predict(SVC)`", refit(machine(tol=1e-7)), refit(machine())


NCI60 = partial(real_study, "nci60_61")
OVERLAPPING = partial(planted, 200, 1000, markers=100, effect=0.2)
TALL = partial(real_study, "tcga_rnaseq_11", "tissue")
LDA = refit(LinearDiscriminantAnalysis(priors=np.full(8, 1 / 8)))
GUIDED = {"fitness": "guided", "seeded": True}
CASES = [
    candidate("SVM, NCI60 61 × 40", NCI60, (100, 30_000), 2000, *svm()),
    candidate("SVM, NCI60", NCI60, (100, 30_000), 10, "libsvm's cross-validation", libsvm_calls),
    candidate("SVM, NCI60, default fitness", NCI60, (100, 30_000), 1000, *svm(), **GUIDED),
    candidate("SVM, GCM 190 × 40", gcm, (50, 3000), 200, *svm()),
    candidate("SVM, overlapping 200 × 10", OVERLAPPING, (50, 3000), 200, *svm(), size=10),
    candidate("SVM, TCGA 1,204 × 10", TALL, (8, 400), 200, *svm(), size=10),
    candidate("SVM, groups and gaps 120 × 40", patients, (50, 8000), 200, *svm()),
    candidate("RBF SVM, NCI60", NCI60, (100, 10_000), 10, *svm("rbf"), kernel="rbf"),
    candidate("polynomial SVM, NCI60", NCI60, (100, 10_000), 10, *svm("poly"), kernel="poly"),
    candidate(
        "DLDA, NCI60", NCI60, (100, 40_000), 10, "NumPy twin", twin(plain_dlda), classifier="dlda"
    ),
    candidate(
        "MLHD, NCI60 61 × 15",
        NCI60,
        (100, 30_000),
        10,
        "`cross_val_predict(LDA)`",
        LDA,
        classifier="mlhd",
        size=15,
    ),
    candidate(
        "kNN, NCI60",
        NCI60,
        (100, 40_000),
        10,
        "`cross_val_predict(kNN)`",
        refit(KNeighborsClassifier(3)),
        classifier="knn",
    ),
    candidate(
        "cluster map, 200 × 5",
        OVERLAPPING,
        (100, 20_000),
        10,
        "NumPy twin, one map",
        twin(plain_map_calls),
        timed=lambda x, y, groups: plain_map(x, y),
        classifier="cluster_map",
        size=5,
    ),
]
