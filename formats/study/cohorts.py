"""Keep a sample from being tested against itself, within a study or across two cohorts."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Axis, Reading, Values, option
from panelforge.formats.names import is_unknown, spelling
from panelforge.formats.study import Study
from panelforge.formats.study.design import patient_columns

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
        outcome = study.labels or study.times or study.responses
        if outcome is None or (study.labels and len({outcome[row] for row in rows}) > 1):
            reading.note(f"Duplicated samples: {names} have identical values. Check them.")
        elif len(merged := {groups[row] for row in rows}) > 1:
            groups = [min(merged) if group in merged else group for group in groups]
            reading.note(
                f"Duplicated samples: {names} have identical values, "
                "so they stay together in every split and permutation."
            )
    return study if groups == list(study.groups or study.samples) else replace(study, groups=groups)


def independent_part(
    study: Study, cohort: Study, name: str, reading: Reading, *, one_sheet: bool
) -> Study:
    """The samples of a test cohort, on the study's features, that the study has not seen."""
    trained = dict(zip(map(_fingerprint, study.values), study.samples, strict=True))
    trained.pop(None, None)
    twins = [trained.get(_fingerprint(sample)) for sample in cohort.values]
    if copies := [
        f"{sample} is {twin}" for sample, twin in zip(cohort.samples, twins, strict=True) if twin
    ]:
        if len(copies) == len(twins):
            raise InputError(f"Every sample of {name} is also a training sample.")
        reading.note(f"Set aside samples of {name} that copy training samples: {listing(copies)}.")
        cohort = cohort.take([row for row, twin in enumerate(twins) if not twin])
    group = reading.options.group
    if group and (both := sorted(set(study.groups or ()) & set(cohort.groups or ()))):
        raise InputError(
            f"{name} is not independent: {group} {listing(both)} is in both "
            "cohorts. Remove those samples from one of them."
        )
    if group is None:
        cohort = _without_known_patients(study, cohort, name, reading, one_sheet=one_sheet)
    if alike := sorted(set(study.samples) & set(cohort.samples)):
        reading.note(f"Both cohorts use the ids {listing(alike)}, for different values.")
    return cohort


def _patients(study: Study) -> list[str]:
    columns = {title: list(cells) for title, cells in study.sample_columns.items()}
    cells = next(iter(patient_columns(Axis(list(study.samples), columns)).values()), [])
    return ["" if is_unknown(cell) else spelling(cell) for cell in cells]


def _is_numbered_from_one(patients: Sequence[str]) -> bool:
    return any(re.fullmatch(r"\D*0*1", patient) for patient in patients)


def _without_known_patients(
    study: Study, cohort: Study, name: str, reading: Reading, *, one_sheet: bool
) -> Study:
    ours, theirs = _patients(study), _patients(cohort)
    both = set(ours) & set(theirs) - {""}
    if not both:
        return cohort
    if not one_sheet and _is_numbered_from_one(ours) and _is_numbered_from_one(theirs):
        reading.note(
            f"The study and {name} each number their patients from 1, so they are taken to be "
            f"different people. If they are the same, name the column in {option('group')}."
        )
        return cohort
    remedy = f"If they are different people, set {option('group')} to false."
    if both >= set(theirs):
        raise InputError(f"Every patient of {name} is also in the training samples. {remedy}")
    seen = [sample for sample, who in zip(cohort.samples, theirs, strict=True) if who in both]
    reading.note(f"Set aside samples of {name} from training patients: {listing(seen)}. {remedy}")
    return cohort.take([row for row, who in enumerate(theirs) if who not in both])
