"""Measures on the study of survival.R. From this folder: python survival_measures.py

Needs scikit-survival.
"""

import json
from pathlib import Path

import numpy as np
from sksurv import metrics
from sksurv.util import Surv

study = json.loads(Path("survival.json").read_text())
outcomes = Surv.from_arrays(study["event"], study["time"])
rows = [row for row in range(35, 70) if study["time"][row] < max(study["time"][:35])]
train, test, risks = outcomes[:35], outcomes[rows], np.array(study["x"])[rows, 0]
found = {
    "rows": rows,
    "harrell": metrics.concordance_index_censored(test["event"], test["time"], risks)[0],
    "uno": metrics.concordance_index_ipcw(train, test, risks, tau=6)[0],
    "auc": metrics.cumulative_dynamic_auc(train, test, risks, 6)[0][0],
    "brier": metrics.brier_score(train, test, 1 / (1 + np.exp(risks - 4)), 6)[1][0],
}
Path("survival_measures.json").write_text(json.dumps(found) + "\n")
