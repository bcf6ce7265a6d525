"""Times, values, covariates, groups and batches, from sheets as clinicians keep them."""

import hashlib
import json

import numpy as np
import pytest

from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from panelforge.formats.study import Study
from tests.tables import FRAME, GENES, MATRIX_TEXT, SAMPLES, SHEET, SHEET_TEXT, VALUES, noted

TIMES = [0, 1.5, 12, 30.25, 7, 8, 9, 100]
EVENTS = [True, False] * 4
SURVIVAL = {"time": "months", "event": "status"}


def sheet_with(**columns):
    return SHEET.assign(**columns).to_csv(index=False, sep=";")


@pytest.mark.parametrize(
    "codes",
    [(1, 0), ("Yes", "no"), ("TRUE", "FALSE"), ("Dead", "Alive"), ("1:DECEASED", "0:LIVING")],
)
def test_events_as_clinicians_write_them(files, codes):
    months = [str(time).replace(".", ",") for time in TIMES]
    study = files.read(samples=sheet_with(months=months, status=codes * 4), **SURVIVAL)
    assert (study.times, study.events, study.labels) == (TIMES, EVENTS, None)


def test_doubtful_events_and_times_are_named(files):
    coded = sheet_with(months=TIMES, status=[2, 1] * 4)
    assert "--event-value" in files.refusal(samples=coded, **SURVIVAL)
    assert files.read(samples=coded, event_value=2, **SURVIVAL).events == EVENTS
    censored = sheet_with(months=TIMES, censored=[0, 1] * 4)
    assert "--event-value" in files.refusal(samples=censored, time="months", event="censored")
    for first, word in [(-1, "negative"), ("[Not Available]", "--drop-unlabelled"), ("x", "'x'")]:
        sheet = sheet_with(months=[first, *TIMES[1:]], status=EVENTS)
        message = files.refusal(samples=sheet, **SURVIVAL)
        assert "S01" in message
        assert word in message
    assert "--value" in files.refusal(samples=coded, label="months")
    assert "go together" in files.refusal(samples=coded, time="months")


def test_an_unknown_outcome_is_dropped_on_request_and_allowed_in_new_samples(files):
    sheet = sheet_with(months=TIMES, status=["NA", *EVENTS[1:]])
    assert files.read(samples=sheet, drop_unlabelled=True, **SURVIVAL).times == TIMES[1:]
    new = {"hints": {"training": False}, "covariates": "age", **SURVIVAL}
    np.testing.assert_array_equal(files.read(samples=sheet, **new).times, [np.nan, *TIMES[1:]])
    bare = files.read(**new)
    assert (bare.times, bare.labels, bare.covariates) == (None, None, {})


def test_columns_called_time_and_event_are_the_outcome(files):
    sheet = SHEET[["sample"]].assign(time=TIMES, event=[1, 0] * 4).to_csv(index=False)
    assert files.read(samples=sheet).events == EVENTS


def test_clinical_columns_in_the_matrix_are_no_features(files):
    table = FRAME.T.assign(dose=TIMES, bmi=np.arange(20.5, 28), donor=[1, 1, 2, 2, 3, 3, 4, 4])
    study = files.read(table.to_csv(), None, value="dose", covariates=["BMI"])
    assert (study.features, study.responses) == (GENES, TIMES)
    assert (study.covariates["BMI"][0], study.groups) == ("20.5", list("11223344"))


def test_covariates(files):
    sheet = sheet_with(
        age=["61,5", "not reported", *range(50, 56)], g01=["Low", "low", "High", "Low"] * 2
    )
    study = files.read(samples=sheet, covariates=["Age", "g01"])
    assert study.covariates["Age"][:3] == ["61.5", "", "50"]
    assert study.covariates["g01"] == ["Low", "Low", "High", "Low"] * 2
    assert study.features == GENES
    stray = sheet_with(age=["old", *range(50, 57)])
    assert "age of S01 reads 'old'" in files.refusal(samples=stray, covariates="age")


def test_the_sheet_gives_groups_and_batches(files):
    sheet = sheet_with(Patient_ID=["a", "A", "b", "b", "", "", "c", "d"], plate=[1, 2] * 4)
    study = files.read(samples=sheet)
    assert study.groups == ["a", "a", "b", "b", "sample S05", "sample S06", "c", "d"]
    assert (study.batches, study.titles["batch"]) == (["1", "2"] * 4, "plate")
    assert noted(study, "Patient_ID", "--group")
    for off in (False, "false"):
        study = files.read(samples=sheet, group=off, batch=off)
        assert (study.groups, study.batches) == (None, None)
    study = files.read(samples=sheet_with(patient=list("abcdefgh"), batch=1))
    assert (study.groups, study.batches) == (None, None)


@pytest.mark.parametrize(
    "pair",
    [
        ("case", "control"),
        ("AD", "Healthy controls"),
        ("cancer", "Normal"),
        ("treated", "untreated"),
        ("KO", "wild-type"),
        ("ER+", "ER-"),
        ("WT_treated", "WT_untreated"),
        ("abnormal", "normal"),
        ("diabetic", "nondiabetic"),
        ("1", "0"),
        ("yes", "no"),
        ("relapse", "relapse-free"),
        ("AML", "ALL"),
    ],
)
def test_controls_are_never_positive_by_default(files, pair):
    assert files.read(samples=sheet_with(**{"class": pair * 4})).positive == pair[0]


def test_python_values_name_the_positive_class():
    for labels, positive, name in [(EVENTS, False, "False"), ([1, 0] * 4, True, "1")]:
        options = ReadOptions.parse({"positive": positive})
        assert study_from(FRAME.T, labels, options).positive == name


def test_renaming_files_changes_nothing_that_is_stored(files):
    def read(stem):
        return files.read(
            (f"{stem}.csv", MATRIX_TEXT),
            (f"{stem}_sheet.csv", SHEET_TEXT),
            holdout_matrix=(f"{stem}_new.csv", (FRAME + 1).to_csv()),
        )

    first, second = read("a"), read("b")
    assert first.digest == second.digest
    header, matrices = first.pack()
    again = Study.unpack(header, np.concatenate(matrices).ravel())
    np.testing.assert_array_equal(again.cohorts["cohort 1"].values, VALUES + 1)


def test_a_study_that_the_first_release_stored_opens_under_its_digest():
    entry = {"samples": SAMPLES[:4], "features": GENES, "notes": ["kept"], "sources": {"a": "0"}}
    header = json.dumps([entry, entry]).encode()
    study = Study.unpack(header, VALUES.ravel())
    assert study.notes == ["kept"]
    np.testing.assert_array_equal(study.cohorts["cohort 1"].values, VALUES[4:])
    assert study.digest == hashlib.sha256(header + VALUES.tobytes()).hexdigest()
