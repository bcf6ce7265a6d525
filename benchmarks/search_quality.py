"""Held-out accuracy of the default search beside joint RFE and the lasso, on the same folds.

`python -m benchmarks.search_quality [WORD ...]`, on every public study of classes, with all its
features. The figures depend on neither the clock nor the number of processes.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from panelforge.worker.threads import one_thread
from tests.studies import SHARED, compute, read_shared

SIZES = [5, 10, 20, 40]
# One search serves every size, so it is given those that `search` takes by default.
LADDER = [1, 2, 3, 5, 7, 10, 15, 20, 30, 40]
RFE = {"selector": "rfe", "classifier": "svm_ap", "per_classifier": False}
PIPELINES = [
    {"name": "Search", "selector": "ga", "classifier": "lda", "sizes": LADDER},
    # Each is eliminated down to its own size.
    *({"name": f"RFE ({size})", "sizes": [size], **RFE} for size in SIZES),
    {"name": "Lasso", "selector": "lasso", "sizes": SIZES},
    {"name": "Lasso, LDA", "selector": "lasso", "classifier": "lda", "sizes": SIZES}
    | {"equal_classes": True},
]
METHODS = ["Search", "RFE", "Lasso", "Lasso, LDA"]
KEPT_ASIDE = [
    "alzheimer_csf",
    "breast_gse4335",
    "breast_vdx150",
    "gcm190_filtered",
    "seldi_panin_mouse",
    "vantveer_breast",
    "tuning/bredel2005",
    "tuning/chowdary2006",
    "tuning/gordon2002",
    "tuning/risinger2003",
    "tuning/sorlie2001",
]
TOO_SMALL = ["pasilla_counts"]


def studies():
    data = SHARED / "data"
    sheets = sorted(data.glob("**/samples.csv"))
    labelled = (own.parent for own in sheets if "label" in pd.read_csv(own, nrows=0))
    names = (own.relative_to(data).as_posix() for own in labelled)
    return [name for name in names if name not in TOO_SMALL]


def measured(name, repeats, shuffled):
    """A row for each method and size."""
    group = {"group": "patient"} if name == "tcga_rnaseq_11" else {}
    study = read_shared(name, label="label", drop_unlabelled=True, **group)
    if shuffled:
        labels = np.random.default_rng(2027).permutation(study.labels).tolist()
        study = replace(study, labels=labels, groups=None)
    repeats = 1 if len(study.samples) > 1000 else repeats
    validate = {"repeats": repeats, "signature_permutations": 0, "pipelines": PIPELINES}
    with one_thread():
        table = compute(study, seed=2027, validate=validate).table("validate/performance")
    print(f"{name}: {study.values.shape}, {len(study.classes)} classes", file=sys.stderr)
    shares = pd.Series(study.labels).value_counts(normalize=True)
    return table[table["size"].isin(SIZES)].assign(
        method=table["pipeline"].astype(str).str.replace(r" \(\d+\)", "", regex=True),
        study=name,
        role="kept aside" if name in KEPT_ASIDE else "tuning",
        chance_accuracy=shares.max(),
        chance_balanced_accuracy=1 / len(shares),
    )


def print_table(header, rows):
    for cells in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print()


def lead(ours, theirs):
    gains = ours - theirs
    if len(gains) < 2:
        return f"{gains.mean():+.1f}"
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return f"{gains.mean():+.1f} ({low:+.1f} to {high:+.1f})"


def summarise(found, role, measure):
    wide = 100 * found.pivot(index="study", columns=["method", "size"], values=measure)
    chance = 100 * found.groupby("study")[f"chance_{measure}"].first().mean()
    print(
        f"{role.capitalize()}, {len(wide)} studies: mean {measure.replace('_', ' ')}, "
        f"with 95% intervals over studies. Calling the largest class gives {chance:.1f}.\n"
    )
    rows = [[own, *(f"{wide[own, size].mean():.1f}" for size in SIZES)] for own in METHODS]
    for own in METHODS[1:]:
        leads = (lead(wide["Search", size], wide[own, size]) for size in SIZES)
        rows.append([f"Search less {own}", *leads])
    doubled = (lead(wide["Search", size], wide["RFE", 2 * size]) for size in SIZES[:-1])
    rows.append(["Search less RFE at twice the size", *doubled, ""])
    print_table(["Features", *SIZES], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the studies whose name has one")
    parser.add_argument("--repeats", type=int, default=3, help="of five folds")
    parser.add_argument("--shuffled", action="store_true", help="shuffle each study's labels")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    names = [own for own in studies() if any(word in own for word in options.words or [""])]
    if not names:
        parser.error(f"no such study under {SHARED}")
    work = partial(measured, repeats=options.repeats, shuffled=options.shuffled)
    with ProcessPoolExecutor(options.processes) as pool:
        found = pd.concat(pool.map(work, names))
    rows = []
    for (role, name), own in found.groupby(["role", "study"]):
        wide = 100 * own.pivot(index="method", columns="size", values="accuracy")
        cells = (" / ".join(f"{value:.1f}" for value in wide.loc[method]) for method in METHODS)
        rows.append([name.removeprefix("tuning/"), role, *cells])
    print(f"Accuracy at {' / '.join(map(str, SIZES))} features.\n")
    print_table(["Study", "Role", *METHODS], rows)
    for measure in ("accuracy", "balanced_accuracy"):
        for role, own in found.groupby("role"):
            summarise(own, role, measure)


if __name__ == "__main__":
    main()
