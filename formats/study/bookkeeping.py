"""Numbers in a hand-made table that are no measurements: annotation, records and the outcome."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from panelforge.core.errors import listing
from panelforge.formats.matrix import Matrix, Reading, Values, option
from panelforge.formats.names import as_text, fold

# Each pattern is tried only on the side where it cannot be a real name.
_ABOUT_FEATURES = re.compile(
    r"(.* )?(length|coverage|probability|peptides|psms|sequences|(mol|molecular) (weight|mass)"
    r"|[pq] ?val(ue)?|adj p val|fold change|m z|mz|rt|retention (time|index)"
    r"|charge|ccs|entrez)( .*)?"
    r"|(number|no|n|num) of .*|mw( kda)?|score|mass|calc pi|aas|gc|tax ?id|width|exons|mapinfo"
    r"|(.* )(score|mass|start|end|position)|(combined|total|ms ms|spectral) .*count|aveexpr|lfcse"
)
_ABOUT_SAMPLES = re.compile(
    r"idx|index|row( (no|number|num))?|no|nr|number|order|qc( (flag|pass|status))?"
    r"|unnamed \d+( \d+)?"
    r"|(run|injection|inj|acquisition|analysis|sample) ?(order|index|number|no|sequence)|injection"
    r"|(batch|plate|well|lane|slide)( (id|no|number))?|rin|lib(rary)? size|(tumou?r )?purity"
    r"|age( (at|in|years|yrs|y)\b.*)?|sex|gender|bmi|race|ethnicity|smok(er|ing)( status)?"
    r"|(tumou?r |clinical |pathologic(al)? |tnm |figo )?(stage|grade)|tumou?r size"
    r"|outcome|diagnosis|disease|group|condition|phenotype"
    r"|treatment|response|responder|case control"
    r"|relapse|recurrence|metastasis|death|dead|event|censor(ed)?"
    r"|is (case|tumou?r|control)"
    r"|(.* )?(status|outcome|diagnosis|survival|follow ?up)( (time|days|months|years|code))?"
    r"|(os|pfs|dfs|rfs|dss|dmfs|efs(?= ))( (time|event|days|months|years))?"  # EFS is a gene
    r"|(time|days|months) to .*"
)
_EDGE = 10
_MOST_COPIES = 5
_MOST_CODED = 20


def _demote(matrix: Matrix, positions: Collection[int]) -> str:
    """Make columns of the matrix descriptions of its rows, and name them."""
    names = [matrix.columns.ids[at] for at in sorted(positions)]
    for name, at in zip(names, sorted(positions), strict=True):
        matrix.rows.details.setdefault(name, as_text(matrix.values[:, at]))
    matrix.drop_columns(positions)
    return listing(names, 20)


def _unclaimed(matrix: Matrix, positions: Iterable[int], reading: Reading) -> set[int]:
    claimed, ids = reading.options.measured, matrix.columns.ids
    found = {at for at in positions if ids[at] not in claimed and ids[at] not in reading.features}
    return found if len(found) < len(ids) else set()


def drop_annotation_columns(matrix: Matrix, reading: Reading) -> None:
    """Columns such as `Protein Length` beside the samples' columns."""
    if not (matrix.free_form and matrix.transposed):
        return
    matrix.transpose()
    titles = enumerate(map(fold, matrix.columns.ids))
    found = (at for at, t in titles if t not in reading.listed and _ABOUT_FEATURES.fullmatch(t))
    if positions := _unclaimed(matrix, found, reading):
        reading.note(
            f"{matrix.name}: read as annotation, not as samples: {_demote(matrix, positions)}. "
            f"{option('measured')} brings one back."
        )
    matrix.transpose()


def drop_records(matrix: Matrix, reading: Reading) -> None:
    """Counters, run order, and clinical or outcome columns among the features."""
    if not matrix.free_form:
        return
    ids = matrix.columns.ids
    found = {
        at
        for at, name in enumerate(ids)
        # Most ids end in a digit, and there may be a million.
        if (not name[-1:].isdigit() or name.startswith("Unnamed"))
        and _ABOUT_SAMPLES.fullmatch(fold(name))
        and name != "NO"  # nitric oxide
    }
    marked = [at for at, name in enumerate(ids) if name.startswith("_")]
    if len(marked) * 2 < len(ids):
        found.update(marked)
    edges = {*range(len(ids))[:_EDGE], *range(len(ids))[-_EDGE:]}
    counters = [at for at in edges if _is_counter(matrix.values[:, at])]
    if len(counters) <= 3:  # more, and the values are ranks
        found.update(counters)
    if positions := _unclaimed(matrix, found, reading):
        reading.note(
            f"{matrix.name}: set aside as records of the samples, not measurements: "
            f"{_demote(matrix, positions)}. {option('measured')} brings one back."
        )


def _is_counter(values: Values) -> bool:
    """Whether the values number the samples: in order, or in any order if that is no accident."""
    steps = np.diff(np.sort(values) if len(values) >= 20 else values)
    return len(values) >= 8 and values.min() in (0, 1) and bool((steps == 1).all())


def drop_outcome_copies(
    matrix: Matrix,
    classes: Sequence[object] | None,
    numbers: Sequence[float] | None,
    reading: Reading,
) -> None:
    """Features that are the classes, events, times or values again, under another name or code."""
    found: list[int] = []
    if classes is not None:
        found += _codes_for(matrix.values, np.unique(np.array(classes), return_inverse=True)[1])
    if numbers is not None and len(set(numbers)) >= 12:
        found += _in_step_with(matrix.values, np.array(numbers))
    if len(found) <= _MOST_COPIES and (positions := _unclaimed(matrix, found, reading)):
        reading.note(
            f"{matrix.name}: set aside {_demote(matrix, positions)}, which only restates the "
            f"outcome. If it is a measurement, name it in {option('measured')}."
        )


def _codes_for(values: Values, classes: NDArray[np.intp]) -> list[int]:
    count = classes.max() + 1
    if not 1 < count <= len(classes) // 4:
        return []
    coded = np.arange(values.shape[1])
    for sample in values:
        cells = sample[coded]
        coded = coded[np.isnan(cells) | ((cells % 1 == 0) & (np.abs(cells) <= 2 * count))]
    # Among counts or genotypes, only an exact copy stands out from a good marker.
    exact = np.arange(values.shape[1])
    first = np.unique(classes, return_index=True)[1]
    for row, code in enumerate(classes):
        exact = exact[values[row, exact] == values[first[code], exact]]
    exact = exact[(np.diff(np.sort(values[np.ix_(first, exact)], axis=0), axis=0) > 0).all(axis=0)]
    near = [
        at for at in coded.tolist() if len(coded) <= _MOST_CODED and _tells(values[:, at], classes)
    ]
    return sorted({*exact.tolist(), *near})


def _tells(codes: Values, classes: NDArray[np.intp]) -> bool:
    """Whether either of the two removes nine tenths of the errors in guessing the other."""
    seen = ~np.isnan(codes)
    levels, positions = np.unique(codes[seen], return_inverse=True)
    if not 1 < len(levels) <= seen.sum() // 4 or seen.mean() < 0.8:
        return False
    table = np.zeros((len(levels), classes.max() + 1))
    np.add.at(table, (positions, classes[seen]), 1)
    return any(
        side.sum() - side.max(axis=1).sum() < 0.1 * (side.sum() - side.sum(axis=0).max())
        for side in (table, table.T)
    )


def _in_step_with(values: Values, numbers: Values) -> list[int]:
    """The features that rise or fall exactly as the numbers do: other units, or their logarithm."""
    order = np.argsort(numbers, kind="stable")
    found = []
    for direction in (1, -1):
        suspects = np.arange(values.shape[1])
        for before, after in pairwise(order):
            step = np.sign(values[after, suspects] - values[before, suspects])
            suspects = suspects[step == direction * np.sign(numbers[after] - numbers[before])]
        found += suspects.tolist()
    return found
