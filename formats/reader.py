"""Users' files in, one validated study out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from panelforge.formats.spec import DataSpec
from panelforge.formats.study import Study


def read_study(
    data: DataSpec,
    *,
    grid: NDArray[np.float64] | None = None,
    features: Sequence[str] | None = None,
    training: bool = True,
) -> Study:
    """Read a delimited matrix with features in rows, and its sample sheet."""
    matrix = pd.read_csv(data.matrix, index_col=0, sep=None, engine="python")
    values = np.ascontiguousarray(matrix.to_numpy(dtype=np.float64).T)
    samples, names = list(matrix.columns), [str(name) for name in matrix.index]
    if data.samples is None:
        return Study(values, samples, names)
    sheet = pd.read_csv(data.samples, index_col=0, sep=None, engine="python", dtype=str)
    columns = {name: list(sheet.loc[samples, name].fillna("")) for name in sheet}
    labels = columns[data.label or "label"]
    return Study(
        values,
        samples,
        names,
        labels=labels,
        positive=(data.positive or max(labels)) if len(set(labels)) == 2 else None,
        groups=columns[data.group] if data.group else None,
        batches=columns[data.batch] if data.batch else None,
        sample_columns=columns,
    )
