"""Whatever a job gives as a matrix: a file, a folder, or a table in memory."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from panelforge.formats.matrix import Matrix, Reading
from panelforge.formats.readers import frames
from panelforge.formats.readers.files import read_frame, read_matrix_file
from panelforge.formats.readers.folder import is_folder, read_folder
from panelforge.formats.tables.text import check_file


def name_of(source: object, in_memory: str) -> str:
    return source.name if isinstance(source, Path) else in_memory


def read_matrix(data: Any, reading: Reading) -> Matrix:
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if is_folder(path):
            return read_folder(path, reading)
        check_file(path, reading)
        return read_matrix_file(path, reading)
    if hasattr(data, "obs_names"):
        return frames.from_anndata("The AnnData", data, reading)
    if isinstance(data, pd.Series):
        data = data.to_frame(data.name if data.name is not None else "sample").T
    if isinstance(data, pd.DataFrame):
        matrix = read_frame("The DataFrame", data, reading)
    else:
        matrix = frames.from_array(data)
    matrix.usually_in_rows = True
    return matrix
