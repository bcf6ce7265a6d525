"""Studies as their authors published them, and one study saved in the ways that users save it."""

import csv

import numpy as np
import pytest

from panelforge.core.errors import InputError
from panelforge.formats.reader import read_study
from panelforge.formats.spec import DataSpec
from tests.studies import real_study, shared


def read_case(case):
    folder = shared("inputs", case["case"])
    samples = folder / case["labels"] if case["labels"] else None
    label = case["label_column"] or None
    return read_study(DataSpec(matrix=folder / case["matrix"], samples=samples, label=label))


def test_each_form_equals_the_clean_one_or_names_its_fault():
    with shared("inputs", "cases.csv").open() as file:
        cases = list(csv.DictReader(file))
    clean = read_case(cases[0])
    for case in cases[1:]:
        if case["expect"] == "refuse":
            with pytest.raises(InputError, match=case["must_mention"]):
                read_case(case)
            continue
        study = read_case(case)
        assert study.labels == clean.labels, case["case"]
        assert study.spectra or np.array_equal(study.values, clean.values), case["case"]


@pytest.mark.parametrize(
    ("file", "classes", "shape"),
    [
        ("gcm/GCM_PD.res", "gcm/GCM_PD.cls", (20, 16_063)),
        ("golub/all_aml_train.gct", "golub/all_aml_train.cls", (38, 7_129)),
        ("GSE14520-GPL571_series_matrix.txt.gz", None, (43, 22_268)),
        ("SRBCT.arff", None, (83, 2_308)),
    ],
)
def test_native_files_load(file, classes, shape):
    native = shared("data", "native")
    study = read_study(DataSpec(matrix=native / file, samples=classes and native / classes))
    assert (study.values.shape, len(study.labels)) == (shape, shape[0])


def test_golubs_test_file_repeats_a_training_patient():
    folder = shared("data", "native", "golub")
    names = {"matrix": "train.res", "samples": "train.cls"}
    names |= {"holdout_matrix": "test.res", "holdout_samples": "test.cls"}
    study = read_study(DataSpec(**{key: folder / f"all_aml_{end}" for key, end in names.items()}))
    assert [len(own.samples) for own in (study, *study.cohorts.values())] == [38, 34]


def test_raw_spectra_equal_their_matrix():
    study = read_study(DataSpec(matrix=shared("data", "native", "seldi_panin_raw.tar.xz")))
    matrix = real_study("seldi_panin_mouse")
    files = matrix.sample_columns["file"]
    rows = [files.index(file) for file in study.sample_columns["file"]]
    assert study.labels == [matrix.labels[row] for row in rows]
    np.testing.assert_array_equal(study.values, matrix.values[rows])
