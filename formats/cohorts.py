"""Keep a sample from being tested against itself, within a study or across two cohorts."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Reading, Values
from panelforge.formats.study import Study

# Different samples can agree on a few coarse features, but not on this many distinct values.
_DISTINCT_VALUES = 15


def _fingerprint(sample: Values) -> bytes | None:
    spread = sample[:: max(1, len(sample) // 2000)]
    if len(np.unique(spread)) < _DISTINCT_VALUES:
        return None
    return hashlib.sha256(np.append(spread, np.nansum(sample)).data).digest()


def identical_samples(values: Values) -> list[list[int]]:
    rows = defaultdict(list)
    for row, sample in enumerate(values):
        rows[_fingerprint(sample)].append(row)
    return [same for key, same in rows.items() if key is not None and len(same) > 1]


def group_copies(study: Study, reading: Reading) -> Study:
    """Copies of one sample in one class share a group, or each would vouch for the other."""
    groups = list(study.groups or study.samples)
    for rows in identical_samples(study.values):
        names = listing(study.samples[row] for row in rows)
        if study.labels is None or len({study.labels[row] for row in rows}) > 1:
            reading.note(f"Duplicated samples: {names} have identical values. Check them.")
        elif len(merged := {groups[row] for row in rows}) > 1:
            groups = [min(merged) if group in merged else group for group in groups]
            reading.note(
                f"Duplicated samples: {names} have identical values, "
                "so they stay together in every split and permutation."
            )
    return study if groups == list(study.groups or study.samples) else replace(study, groups=groups)


def _take_samples(study: Study, rows: Sequence[int]) -> Study:
    def take(cells: Sequence[str] | None) -> list[str] | None:
        return None if cells is None else [cells[row] for row in rows]

    return replace(
        study,
        values=study.values[list(rows)],
        samples=[study.samples[row] for row in rows],
        labels=take(study.labels),
        groups=take(study.groups),
        batches=take(study.batches),
        sample_columns={key: take(cells) or [] for key, cells in study.sample_columns.items()},
    )


def _take_features(study: Study, features: list[str]) -> Study:
    if features == study.features:
        return study
    position = {name: at for at, name in enumerate(study.features)}
    columns = [position[name] for name in features]
    return replace(
        study,
        values=np.take(study.values, columns, axis=1),
        features=features,
        feature_columns={
            key: [cells[at] for at in columns] for key, cells in study.feature_columns.items()
        },
    )


def attach_holdout(study: Study, holdout: Study, name: str, reading: Reading) -> Study:
    measured = set(holdout.features)
    shared = [feature for feature in study.features if feature in measured]
    if lacking := [feature for feature in study.features if feature not in measured]:
        if len(shared) < len(lacking):
            raise InputError(
                f"{name} lacks {len(lacking):,} of the {len(study.features):,} features: "
                f"{listing(lacking, 5)}. Both cohorts need the same feature ids."
            )
        reading.note(f"Set aside {len(lacking):,} features that {name} lacks: {listing(lacking)}.")
    if extra := len(measured) - len(shared):
        reading.note(f"Set aside {extra:,} features that only {name} has.")
    study, holdout = _take_features(study, shared), _take_features(holdout, shared)
    if both := sorted(set(study.groups or ()) & set(holdout.groups or ())):
        raise InputError(
            f"{name} is not independent: {reading.options.group} {listing(both)} is in both "
            "cohorts. Remove those samples from one of them."
        )

    trained = dict(zip(map(_fingerprint, study.values), study.samples, strict=True))
    trained.pop(None, None)
    twins = [trained.get(_fingerprint(sample)) for sample in holdout.values]
    if copies := [
        f"{sample} is {twin}" for sample, twin in zip(holdout.samples, twins, strict=True) if twin
    ]:
        if len(copies) == len(twins):
            raise InputError(f"Every sample of {name} is also a training sample.")
        reading.note(f"Set aside samples of {name} that copy training samples: {listing(copies)}.")
        holdout = _take_samples(holdout, [row for row, twin in enumerate(twins) if not twin])
    if alike := sorted(set(study.samples) & set(holdout.samples)):
        reading.note(f"Both cohorts use the ids {listing(alike)}, for different values.")
    holdout = replace(holdout, feature_columns={}, flow=(), positive=study.positive)
    return replace(study, holdout=holdout)
