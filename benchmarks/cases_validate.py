"""Every selector and classifier under resampling, beside scikit-learn, NumPy twins and pamr."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, StratifiedShuffleSplit, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import Case, seconds
from tests import twins
from tests.studies import make_study, planted, real_study

BARRIER_SIZES = list(range(10, 41, 2))
# Calls may differ where a decision is within the peer's own tolerance of a tie.
AGREEMENT = 0.98


def barrier():
    return planted(57, 22_283, markers=20, effect=1.0)


def barrier_with_gaps_and_groups():
    study = barrier()
    values = study.values.copy()
    values[np.random.default_rng(1).random(values.shape) < 0.01] = np.nan
    return replace(study, values=values, groups=[f"p{row // 4}.{row % 2}" for row in range(57)])


def nci60():
    return real_study("nci60_61")


def tall():
    return planted(1204, 3556, classes=4, markers=10, effect=0.7)


def ramaswamy():
    return planted(190, 16_063, classes=14, markers=30, effect=1.0)


def peer_pipeline(steps, study, scaler=StandardScaler):
    filling = [SimpleImputer()] if np.isnan(study.values).any() else []
    own = steps()
    if isinstance(own[-1], twins.ClusterMap):
        return make_pipeline(*own)  # it works on amplitudes
    filters = [own.pop(0)] if isinstance(own[0], twins.TopVariance | FunctionTransformer) else []
    return make_pipeline(*filling, *filters, scaler(), *own)


def time_peer(steps, train_sizes, splits, study):
    x, y = study.values, np.array(study.labels)
    drawn = [
        split
        for size in train_sizes
        for split in StratifiedShuffleSplit(splits, train_size=size, random_state=0).split(x, y)
    ]
    pipeline = peer_pipeline(steps, study)

    def work():
        for train, test in drawn:
            pipeline.fit(x[train], y[train]).predict(x[test])

    return seconds(work, 2) / len(drawn)


def held_out_calls(study, out, splits=4):
    """Each split's training rows, held-out rows and our calls."""
    table = pd.read_csv(out / "validate" / "predictions.csv", dtype=str)
    for _, calls in list(table.groupby("split"))[:splits]:
        test = pd.Index(study.samples).get_indexer(calls["sample"])
        yield np.setdiff1d(np.arange(len(study.samples)), test), test, calls["predicted"]


def same_calls(steps, study, out, splits=4):
    x, y = study.values, np.array(study.labels)
    pipeline = peer_pipeline(steps, study, twins.Standardise)
    same = [
        pipeline.fit(x[train], y[train]).predict(x[test]) == calls
        for train, test, calls in held_out_calls(study, out, splits)
    ]
    return bool(np.concatenate(same).mean() >= AGREEMENT)


def case(name, study, train_sizes, pipeline, steps, units, target=10, peer_splits=5, **tables):
    def job(splits):
        validate = {"train_sizes": train_sizes, "repeats": splits // len(train_sizes)}
        return {"validate": validate | {"pipelines": [pipeline]}, **tables}

    return Case(
        name=f"validate: {name}",
        study=study,
        job=job,
        units=units,
        peer_name="scikit-learn pipeline",
        peer=partial(time_peer, steps, train_sizes, peer_splits),
        target=target,
        agrees=partial(same_calls, steps, splits=min(peer_splits * len(train_sizes), 4)),
    )


def on_nci60(selector, classifier, steps, units=4000, **options):
    pipeline = {"selector": selector, "classifier": classifier, **options}
    pipeline |= {} if selector == "all" else {"sizes": [40]}
    details = (key if value is True else value for key, value in options.items())
    name = " ".join([selector, "+", classifier, *details])
    # With no selection, or inside scikit-learn's own fit, there is little to speed up.
    target = 1 if selector == "all" or classifier == "LogisticRegression" else 10
    return case(f"{name}, NCI60", nci60, [48], pipeline, steps, (20, units), target)


def top_f(classifier):
    return lambda: [SelectKBest(k=40), classifier]


def linear():
    return SVC(kernel="linear")


def per_machine(classifier, decide, multiclass):
    """Each binary classifier has its own 40 best features by S2N."""
    steps = [twins.Machines(decide, multiclass, 40)]
    return on_nci60("s2n", classifier, steps.copy, 2000, multiclass=multiclass, per_classifier=True)


def time_genetic_selector(study):
    """Its 1,200 children, each scored by scikit-learn."""
    x, y = StandardScaler().fit_transform(study.values[:48, :40]), study.labels[:48]
    return 1200 * seconds(partial(cross_val_predict, linear(), x, y, cv=LeaveOneOut()), 2)


def same_on_our_panel(study, out):
    """With one split, the features that were ever selected are its panel."""
    chosen = pd.read_csv(out / "validate" / "selection.csv").query("count > 0")["feature"]
    panel = make_study(study.values[:, pd.Index(study.features).get_indexer(chosen)], study.labels)
    return same_calls(lambda: [linear()], replace(panel, samples=study.samples), out)


def time_rfe(study):
    """One class's path, times the number of classes."""
    y = np.array(study.labels)
    train, _ = next(StratifiedShuffleSplit(1, train_size=144, random_state=0).split(y, y))
    x = StandardScaler().fit_transform(study.values[train])
    times = [seconds(partial(twins.rfe, x, y[train] == name, 30)) for name in study.classes[:2]]
    return np.mean(times) * len(study.classes)


def same_rfe(study, out):
    """The peer's solver is loose, so paths part at near-ties; most of a panel must still agree."""
    model = json.loads((out / "validate" / "models" / "rfe-svm_ova.json").read_text())
    ours = {model["features"][at] for at in model["classifier"]["weights"]["panels"][0]}
    x, member = twins.Standardise().fit_transform(study.values), np.array(study.labels) == "c00"
    theirs = {study.features[column] for column in twins.rfe(x, member, 30, tol=1e-8)}
    return len(ours & theirs) >= 27


RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
PAMR = """
suppressMessages(library(pamr))
x <- t(as.matrix(read.csv("x.csv", header = FALSE))); y <- factor(readLines("y.txt"))
data <- list(x = x, y = y)
invisible(capture.output(fit <- pamr.train(data)))
time <- system.time(capture.output(for (i in 1:3)
  pamr.cv(fit, data, folds = split(sample(length(y)), rep(1:5, length = length(y))))))
cat(time[["elapsed"]] / 3, sum(pamr.predict(fit, x, THRESHOLD, type = "nonzero") > 0))
"""


def has_pamr():
    command = [RSCRIPT, "-e", "library(pamr)"]
    return bool(RSCRIPT) and not subprocess.run(command, capture_output=True).returncode


def pamr(study, threshold=0.0):
    """Seconds for one 5-fold cross-validation, and the genes that survive the threshold."""
    with tempfile.TemporaryDirectory() as folder:
        x = twins.Standardise().fit_transform(study.values)
        np.savetxt(Path(folder, "x.csv"), x, delimiter=",")
        Path(folder, "y.txt").write_text("\n".join(study.labels) + "\n")
        Path(folder, "peer.R").write_text(PAMR.replace("THRESHOLD", repr(threshold)))
        printed = subprocess.check_output([RSCRIPT, "peer.R"], cwd=folder, text=True).split()
    return float(printed[-2]), int(printed[-1])


def same_centroids(study, out):
    model = json.loads((out / "validate" / "models" / "all-nsc.json").read_text())
    return pamr(study, model["classifier"]["weights"]["threshold"])[1] == len(model["features"])


def nsc_job(rounds):
    """Three fits, two held out and the final one, share the rounds of cross-validation."""
    pipeline = {"classifier": "nsc", "inner_folds": 5, "inner_repeats": rounds // 3}
    return {"validate": {"train_sizes": [53], "repeats": 2, "pipelines": [pipeline]}}


SMALL = partial(planted, 40, 1000, markers=20, effect=1.0)
WIDE = partial(planted, 57, 222_830, markers=20, effect=1.0)
FIXED = {"features": [f"g{column}" for column in range(23)], "classifier": "dlda"}
T30 = {"selector": "t", "sizes": [30], "classifier": "dlda"}


def t30():
    return [SelectKBest(k=30), twins.Dlda()]


def first_23():
    return [FunctionTransformer(lambda x: x[:, :23]), twins.Dlda()]


CASES = [
    case("t-30 + dlda, 57 × 22,283", barrier, BARRIER_SIZES, T30, t30, (160, 9760), 100, 2),
    case("t-30 + dlda, 40 × 1,000", SMALL, [20], T30, t30, (100, 30_000), peer_splits=50),
    case("t-30 + dlda, 57 × 222,830", WIDE, BARRIER_SIZES, T30, t30, (160, 3360), 100, 1),
    case(
        "t-30 + dlda, 57 × 22,283, groups and 1% missing",
        barrier_with_gaps_and_groups,
        BARRIER_SIZES,
        T30,
        t30,
        (160, 3360),
        peer_splits=1,
    ),
    case(
        "t-30 + dlda, 57 × 22,283, after top_variance",
        barrier,
        BARRIER_SIZES,
        T30,
        lambda: [twins.TopVariance(1000), *t30()],
        (160, 3360),
        peer_splits=1,
        preprocess={"top_variance": 1000},
    ),
    case("f-30 + dlda, 1,204 × 3,556", tall, [960], T30 | {"selector": "f"}, t30, (20, 1500)),
    on_nci60("s2n", "dlda", lambda: [twins.InTurn(40), twins.Dlda()]),
    on_nci60("f", "knn", top_f(KNeighborsClassifier(3))),
    on_nci60("f", "weighted_voting", top_f(twins.WeightedVoting())),
    on_nci60("f", "mlhd", top_f(LinearDiscriminantAnalysis(priors=np.full(8, 1 / 8)))),
    on_nci60("f", "svm_ap", top_f(linear())),
    on_nci60("f", "svm_ap", top_f(SVC(gamma="auto")), kernel="rbf"),
    on_nci60("f", "svm_ova", top_f(OneVsRestClassifier(linear()))),
    on_nci60("f", "cluster_map", lambda: [SelectKBest(k=40), twins.ClusterMap()]),
    on_nci60("f", "LogisticRegression", top_f(LogisticRegression()), 1000),
    per_machine("weighted_voting", twins.strength, "ap"),
    per_machine("knn", twins.neighbours_lead, "ova"),
    case("23 fixed + dlda, 57 × 22,283", barrier, [40], FIXED, first_23, (100, 20_000)),
    on_nci60("all", "dlda", lambda: [twins.Dlda()], 8000),
    on_nci60("all", "knn", lambda: [KNeighborsClassifier(3)]),
    on_nci60("all", "weighted_voting", lambda: [twins.WeightedVoting()], 2000),
    on_nci60("all", "mlhd", lambda: [LinearDiscriminantAnalysis(priors=np.full(8, 1 / 8))], 1000),
    on_nci60("all", "svm_ap", lambda: [linear()]),
    on_nci60("all", "svm_ova", lambda: [OneVsRestClassifier(linear())]),
    case(
        "all + svm_ova, 144 × 16,063, 14 classes",
        ramaswamy,
        [144],
        {"selector": "all", "classifier": "svm_ova"},
        lambda: [OneVsRestClassifier(linear())],
        (2, 200),
        target=1,
        peer_splits=1,
    ),
    replace(
        on_nci60("ga", "svm_ap", None),
        units=(1, 30),
        peer_name="`cross_val_predict(SVC)` for each child",
        peer=time_genetic_selector,
        agrees=same_on_our_panel,
    ),
    case(
        "joint rfe + svm_ap, NCI60",
        nci60,
        [48],
        {"selector": "rfe", "sizes": [40], "classifier": "svm_ap", "per_classifier": False},
        lambda: [twins.JointRfe(40), linear()],
        (4, 200),
        peer_splits=2,
    ),
    Case(
        name="validate: one-versus-all SVM-RFE, 144 × 16,063, 14 classes",
        study=ramaswamy,
        job=lambda splits: {
            "validate": {
                "train_sizes": [144],
                "repeats": splits,
                "signature_permutations": 0,
                "pipelines": [{"selector": "rfe", "sizes": [30], "classifier": "svm_ova"}],
            }
        },
        units=(1, 7),
        peer_name="a loop around SVC",
        peer=time_rfe,
        target=40,
        agrees=same_rfe,
    ),
]
if has_pamr():
    CASES.append(
        Case(
            name="validate: shrunken centroids, one 5-fold CV, NCI60",
            study=nci60,
            job=nsc_job,
            units=(3, 603),
            peer_name="pamr",
            peer=lambda study: pamr(study)[0],
            target=50,
            agrees=same_centroids,
        )
    )
