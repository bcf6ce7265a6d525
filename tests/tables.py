"""One small study, and ways to write it down and read it back."""

import numpy as np
import pandas as pd
import pytest

from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from panelforge.formats.spec import DataSpec

SAMPLES = [f"S{number:02}" for number in range(1, 9)]
GENES = [f"G{number:02}" for number in range(1, 21)]
CLASSES = ["tumour", "normal", "tumour", "tumour", "normal", "tumour", "normal", "normal"]
VALUES = np.random.default_rng(0).uniform(100, 3000, (8, 20)).round(2)
FRAME = pd.DataFrame(VALUES.T, pd.Index(GENES, name="gene"), SAMPLES)
SHEET = pd.DataFrame({"sample": SAMPLES, "class": CLASSES})
MATRIX_TEXT = FRAME.to_csv()
SHEET_TEXT = SHEET.to_csv(index=False)


class Files:
    """Any option given as text with a line end, as bytes, or as (name, content) becomes a file."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, matrix=MATRIX_TEXT, samples=SHEET_TEXT, *, hints=None, **options):
        options |= {"matrix": matrix, "samples": samples}
        for key, value in options.items():
            if isinstance(value, tuple):
                options[key] = self.write(*value)
            elif isinstance(value, bytes) or (isinstance(value, str) and "\n" in value):
                options[key] = self.write(f"{key}.csv", value)
        data = DataSpec.parse(options)
        return study_from(data.matrix, None, data, **(hints or {}))

    def refusal(self, *arguments, **options):
        with pytest.raises(InputError) as caught:
            self.read(*arguments, **options)
        return str(caught.value)


def assert_is_the_study(study, samples=SAMPLES, features=GENES):
    assert (study.samples, study.features, study.labels) == (samples, features, CLASSES)
    np.testing.assert_array_equal(study.values, VALUES)
    assert study.values.flags.c_contiguous
    assert study.positive == "tumour"


def check_assay(study, kind, values=VALUES):
    assert (study.samples, study.features, study.labels) == (SAMPLES, GENES, CLASSES)
    np.testing.assert_allclose(study.values, values, rtol=1e-12)
    assert study.kind == kind


def noted(study, *words):
    return any(all(word in note for word in words) for note in study.notes)
