"""Write this folder's models and golden calls. Run it with release 0.1.0 installed:

python tests/released/make.py
"""

import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import panelforge

HERE = Path(__file__).parent
CLASSIFIERS = ("dlda", "knn", "weighted_voting", "svm_ova", "svm_ap", "nsc", "mlhd", "cluster_map")
PIPELINES = [
    *({"name": name, "selector": "f", "sizes": [4], "classifier": name} for name in CLASSIFIERS),
    *({"name": name, "selector": name, "sizes": [3, 6]} for name in ("t", "s2n", "rfe")),
    *({"name": f"all-{name}", "selector": "all", "classifier": name} for name in CLASSIFIERS[:7]),
    {"name": "own-rfe", "selector": "rfe", "sizes": [3], "classifier": "svm_ova"},
    {"name": "own-knn", "sizes": [3], "classifier": "knn", "per_classifier": True},
    {"name": "rbf", "sizes": [4], "classifier": "svm_ap", "kernel": "rbf"},
    {"name": "foreign", "sizes": [4], "classifier": "GaussianNB"},
    {"name": "ga", "selector": "ga", "sizes": [3], "classifier": "svm_ap"},
    {"name": "fixed", "features": ["g1", "g7", "g2"]},
]
JOBS = {
    "kfold": {"folds": 3, "repeats": 1},
    "mccv": {"train_sizes": [18], "repeats": 2, "top_variance": 20, "impute": "median"},
    "loo": {"scheme": "loo", "classes": ["a", "b"], "transform": "logcpm"},
    "holdout": {"holdout": "set", "refit": "training"},
}


def cohort(seed, samples=30):
    """Raw intensities of 30 features in three classes, with a few gaps, and the sheet."""
    random, codes = np.random.default_rng(seed), np.arange(samples) % 3
    logs = random.normal(size=(samples, 30)) + 1.5 * (np.arange(30) // 3 == codes[:, None])
    values = np.exp2(logs + np.linspace(7, 10, 30)).round(2)
    values[random.random(values.shape) < 0.01] = np.nan
    ids = [f"p{seed}-{row}" for row in range(samples)]
    sheet = {"label": np.array(list("abc"))[codes], "set": ["train"] * (samples - 9) + ["test"] * 9}
    return pd.DataFrame(values, ids, [f"g{at}" for at in range(30)]), pd.DataFrame(sheet, ids)


def validate(job, store):
    return panelforge.validate(
        *cohort(1), label="label", pipelines=PIPELINES, store=store, progress=False, **JOBS[job]
    )


def main():
    calls, models, new = [], {}, cohort(2, 9)[0]
    with TemporaryDirectory() as folder:
        store = f"sqlite:///{folder}/store.db"
        found = {job: validate(job, store) for job in JOBS}
        found["search"] = panelforge.search(*cohort(1), label="label", size=4, store=store)
        for job, results in found.items():
            if job in JOBS:
                calls.append(results["predictions"].assign(job=job))
            for name in results.models if job in ("kfold", "search") else results.models[:1]:
                results.model(name).save(Path(folder, "model.json"), overwrite=True)
                models[f"{job}/{name}"] = {
                    "file": json.loads(Path(folder, "model.json").read_text()),
                    "calls": results.model(name).predict(new).to_dict("list"),
                }
    pd.concat(calls).to_csv(HERE / "calls.csv.gz", index=False, float_format="%.6g")
    (HERE / "models.json.gz").write_bytes(gzip.compress(json.dumps(models).encode(), mtime=0))


if __name__ == "__main__":
    main()
