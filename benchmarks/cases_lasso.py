"""`python -m benchmarks.cases_lasso [--rscript PATH] [--adelie PYTHON] [WORD ...]`

The lasso's kernels beside glmnet, adelie and stabs, in CPU time on one core. R needs glmnet 5 and
stabs. The row `nested` is a shuffled-label validation through `panelforge run`, by the clock.
Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first.
"""

import argparse
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import run_job, save_study
from panelforge.methods.lasso.path import Response, cross_validate, fit_path
from panelforge.methods.stability import SHUFFLES, count_selections, stability
from panelforge.methods.streams import Stream
from panelforge.worker.threads import ONE_THREAD, one_thread
from tests.studies import make_study, real_study

CASES = []
"""The peers are not installed with the project, so these rows have their own command."""

GLMNET = """
suppressMessages(library(glmnet))
family <- commandArgs(TRUE)[1]
sheet <- read.table("sheet.txt", col.names = c("y", "event", "fold"))
x <- matrix(readBin("x.bin", "double", file.size("x.bin") / 8), nrow(sheet), byrow = TRUE)
y <- if (family == "cox") survival::Surv(sheet$y, sheet$event) else sheet$y
set.seed(1)
if (family == "stability") {
  work <- function() stabs::stabsel(
    x, y, fitfun = stabs::glmnet.lasso, args.fitfun = list(family = "binomial"), q = 20,
    cutoff = 0.75, B = 50, papply = lapply
  )$max
} else work <- function() suppressWarnings(cv.glmnet(
  x, y, family = sub("logistic", "binomial", family), lambda = scan("penalties.txt", quiet = TRUE),
  foldid = sheet$fold + 1, type.multinomial = "grouped", cox.ties = "efron"
))$cvm
seconds <- replicate(3, sum(system.time(answer <<- work())[1:2]))
cat(min(seconds), answer)
"""
NESTED_GLMNET = """
suppressMessages(library(glmnet))
sheet <- read.table("sheet.txt", col.names = c("y", "event", "fold"))
x <- matrix(readBin("x.bin", "double", file.size("x.bin") / 8), nrow(sheet), byrow = TRUE)
validate <- function(y) {
  calls <- character(length(y))
  for (test in split(seq_along(y), sheet$fold)) {
    fit <- cv.glmnet(x[-test, ], y[-test], family = "binomial")
    calls[test] <- predict(fit, x[test, ], s = "lambda.min", type = "class")
  }
  calls
}
set.seed(1)
calls <- validate(sheet$y)
cat(sum(system.time(validate(sample(sheet$y)))[1:2]), calls)
"""
ADELIE = """
import sys, time, adelie, numpy as np
family, runs = sys.argv[1:]
y, events, folds = np.loadtxt("sheet.txt").T.copy()
x, penalties = np.fromfile("x.bin").reshape(len(y), -1), np.loadtxt("penalties.txt")
def fit(rows):
    own, settings = x[rows], {"intercept": family != "cox"}
    own = np.asfortranarray((own - own.mean(axis=0)) / own.std(axis=0))
    if family == "multinomial":
        classes = int(y.max()) + 1
        glm = adelie.glm.multinomial(np.eye(classes)[y[rows].astype(int)])
        # Its loss is divided by the number of classes.
        settings["penalty"] = np.full(x.shape[1], 1 / classes)
    elif family == "cox":
        glm = adelie.glm.cox(np.zeros(len(own)), y[rows], events[rows])
    else:
        glm = adelie.glm.binomial(y[rows])
    clock = time.process_time()
    state = adelie.grpnet(
        own, glm, lmda_path=penalties, early_exit=False, progress_bar=False, **settings
    )
    return time.process_time() - clock, state.betas[-1].toarray()[0]
seconds = min(sum(fit(folds != fold)[0] for fold in range(-1, 10)) for _ in range(int(runs)))
print(seconds, *fit(folds >= 0)[1])
"""


def simulated(samples, features):
    """Blocks of 50 correlated features, and a signal in ten of the blocks."""
    random = np.random.default_rng(1)
    shared = random.normal(size=(samples, features // 50 + 1)).repeat(50, axis=1)[:, :features]
    values = random.normal(size=(samples, features)) + 0.7 * shared
    return random, values, values[:, :500:50].sum(axis=1) / 2


def two_classes():
    random, values, signal = simulated(104, 22_283)
    return values, Response("logistic", (signal + random.logistic(size=104) > 0).astype(int))


def tissues():
    study = real_study("nci60_61")
    return study.values, Response("multinomial", np.unique(study.labels, return_inverse=True)[1])


def survival():
    random, values, signal = simulated(240, 7_399)
    deaths, ends = random.exponential(np.exp(-signal / 2)), random.exponential(1.5, 240)
    return values, Response("cox", np.minimum(deaths, ends), deaths < ends)


def best_of(work, repeats=5):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        answer = work()
        seconds.append(time.process_time() - start)
    return min(seconds), answer


def peer(command, values, response, folds, penalties=(), script=GLMNET):
    """A peer's seconds and answer."""
    events = response.y * 0 if response.events is None else response.events
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values.tofile(folder / "x.bin")
        np.savetxt(folder / "sheet.txt", np.column_stack([response.y, events, folds]))
        np.savetxt(folder / "penalties.txt", penalties)
        (folder / "peer.R").write_text(script)
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | ONE_THREAD)
    numbers = np.array(printed.split(), dtype=float)
    return numbers[0], numbers[1:]


def report(name, ours, peer_name, theirs, agreement):
    print(
        f"| {name} | {ours:.3f} | {peer_name} | {theirs:.2f} | {theirs / ours:.1f}× | {agreement} |"
    )


def folds_of(response):
    return response.y.argsort(kind="stable").argsort() % 10


def paths(values, response, min_ratio, options):
    folds = folds_of(response)
    tests = [np.flatnonzero(folds == fold) for fold in range(10)]
    ours, (path, deviance) = best_of(
        lambda: cross_validate(values, response, tests, min_ratio=min_ratio, stop_early=False)
    )
    given = (values, response, folds, path.penalties)
    theirs, curve = peer([options.rscript, "peer.R", response.family], *given)
    gap = np.abs(deviance[: len(curve)] / curve - 1).max()
    report(response.family, ours, "glmnet", theirs, f"held-out deviance within {gap:.1%}")
    if options.adelie:
        theirs, last = peer([options.adelie, "-c", ADELIE, response.family, "3"], *given)
        own = np.zeros((values.shape[1], response.outputs))
        own[path.features] = path.coefficients[-1]
        own = (own * values.std(axis=0)[:, None]).ravel()
        gap = np.linalg.norm(own - last) / np.linalg.norm(own)
        report(response.family, ours, "adelie", theirs, f"last coefficients within {gap:.1%}")


def stable_features(options):
    values, response = two_classes()
    given = (values, response, folds_of(response))
    theirs, frequencies = peer([options.rscript, "peer.R", "stability"], *given)
    for name, shuffles in {"stability": 0, "stability, with shuffles for an FDR": SHUFFLES}.items():
        work = partial(count_selections, values, response, Stream(1), range(100), shuffles=shuffles)
        ours, counts = best_of(work, 3)
        tops = [np.argsort(-own)[:20] for own in (frequencies, stability(counts, 100).score)]
        report(name, ours, "stabs", theirs, f"{len(np.intersect1d(*tops))} of the top 20 shared")


def nested(options, shuffles=20):
    """One shuffle: five outer folds, each choosing among 100 penalties by ten inner folds.

    Ours is a job with shuffles less one without, and ends a path once its inner deviance has
    turned; the peers cannot. adelie's time is of its fits alone.
    """
    values, response = two_classes()
    study = make_study(values, response.y)
    validate = {"folds": 5, "repeats": 1, "signature_permutations": 0}
    validate["pipelines"] = [{"selector": "lasso"}]
    with tempfile.TemporaryDirectory() as name:
        data = save_study(study, Path(name))
        *small, large = (
            run_job({"data": data, "validate": validate | {"permutations": count}}, Path(name))
            for count in (0, 0, shuffles)  # the first fills the compiler's cache
        )
        table = pd.read_csv(large.out / "validate/predictions.csv", index_col="sample")
    ours = (large.seconds - min(run.seconds for run in small)) / shuffles
    calls, folds = table.loc[study.samples, ["predicted", "split"]].to_numpy(dtype=int).T
    work = "nested validation, one shuffle"
    theirs, own = peer([options.rscript, "peer.R"], values, response, folds, script=NESTED_GLMNET)
    right = f"accuracy {np.mean(calls == response.y):.0%} and {np.mean(own == response.y):.0%}"
    report(work, ours, "glmnet", theirs, f"{np.mean(own == calls):.0%} of calls agree; {right}")
    if options.adelie:
        shuffled, theirs = np.random.default_rng(1).permutation(response.y), 0.0
        for train in folds != np.unique(folds)[:, None]:
            x, own = values[train], Response("logistic", shuffled[train])
            largest = fit_path(x, own, penalties=1).penalties[0]
            given = (x, own, folds_of(own), largest * np.geomspace(1, 0.01, 100))
            theirs += peer([options.adelie, "-c", ADELIE, "logistic", "1"], *given)[0]
        report(work, ours, "adelie", theirs, "see the logistic row")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--adelie", help="a Python that has adelie")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    rows = {
        "logistic": lambda: paths(*two_classes(), 0.01, options),
        "multinomial": lambda: paths(*tissues(), 0.01, options),
        "cox": lambda: paths(*survival(), 0.1, options),
        "stability": lambda: stable_features(options),
        "nested": lambda: nested(options),
    }
    print("| Work | Seconds | Peer | Its seconds | Ratio | Agreement |\n|---|--:|---|--:|--:|---|")
    with one_thread():
        for word in options.words or rows:
            rows[word]()


if __name__ == "__main__":
    main()
