"""What the user's annotation says: which features may be searched, and what the chosen are."""

import re

import numpy as np
import pandas as pd

from panelforge.core.errors import InputError, listing, suggestion
from panelforge.formats.study import Study
from panelforge.methods.arrays import Bools, Ints
from panelforge.methods.enrichment import enrichment_p
from panelforge.tasks.search.spec import SearchSpec


def allowed_features(spec: SearchSpec, study: Study) -> Bools | None:
    """Those that meet every restriction, if there is any."""
    if spec.include is None and spec.include_sets is None and not spec.include_where:
        return None
    allowed = np.ones(len(study.features), dtype=bool)
    if spec.include is not None:
        wanted = set(spec.include)
        allowed &= np.array([feature in wanted for feature in study.features])
    if spec.include_sets is not None:
        members = np.zeros_like(allowed)
        for name in spec.include_sets:
            if name not in study.gene_sets:
                hint = (
                    suggestion(name, study.gene_sets) if study.gene_sets else "See data.gene_sets."
                )
                raise InputError(f"search.include_sets: there is no set {name!r}. {hint}")
            members[list(study.gene_sets[name])] = True
        allowed &= members
    for column, values in (spec.include_where or {}).items():
        allowed &= _annotated(study, column, [values] if isinstance(values, str) else list(values))
    if not allowed.any():
        raise InputError(
            "No feature meets search.include, include_sets and include_where. The study's "
            f"features are named like {listing(study.features[:3])}."
        )
    return allowed


def _annotated(study: Study, column: str, values: list[str]) -> Bools:
    """A cell may list several values. Each must match whole: "non-secreted" is not secreted."""
    if column not in study.feature_columns:
        known = study.feature_columns
        hint = suggestion(column, known) if known else "Give a feature table as data.annotation."
        raise InputError(f"search.include_where: there is no annotation {column!r}. {hint}")
    cells = [
        {part.strip().casefold() for part in [cell, *re.split("[;,|]|//+", cell)]}
        for cell in study.feature_columns[column]
    ]
    seen, wanted = set().union(*cells), {value.casefold() for value in values}
    for value in sorted(wanted - seen):
        hint = suggestion(value, sorted(seen - {""}))
        raise InputError(f"search.include_where: no feature's {column} is {value!r}. {hint}")
    return np.array([not wanted.isdisjoint(cell) for cell in cells])


def unknown_features(spec: SearchSpec, study: Study) -> list[str]:
    return sorted(set(spec.include or ()) - set(study.features))


def enrichment(study: Study, chosen: dict[str, Ints], background: Ints) -> pd.DataFrame:
    """Each list of chosen features against the features that the search could have chosen."""
    from scipy.stats import false_discovery_control

    eligible = np.zeros(len(study.features), dtype=bool)
    eligible[background] = True
    sets = {name: np.array(members, dtype=np.int64) for name, members in study.gene_sets.items()}
    sets = {name: rows[eligible[rows]] for name, rows in sets.items() if eligible[rows].any()}
    sizes = np.array([len(members) for members in sets.values()], dtype=np.int64)
    parts = []
    for label, columns in chosen.items():
        picked = np.zeros_like(eligible)
        picked[columns] = True
        hits = [members[picked[members]] for members in sets.values()]
        counts = np.array([len(hit) for hit in hits], dtype=np.int64)
        p = enrichment_p(len(background), sizes, len(columns), counts)
        part = {
            "chosen": label,
            "set": list(sets),
            "size": sizes,
            "count": counts,
            "expected": sizes * len(columns) / len(background),
            "p": p,
            "fdr": false_discovery_control(p),
            "features": ["; ".join(study.features[column] for column in hit) for hit in hits],
        }
        parts.append(pd.DataFrame(part)[counts > 0].sort_values("p", kind="stable"))
    return pd.concat(parts, ignore_index=True)
