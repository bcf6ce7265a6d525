"""CEL files to a matrix by RMA."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from panelforge.formats.reader import study_from
from tests import arrays

AFFY = pd.read_csv(Path(__file__).parents[1] / "references" / "rma.csv", index_col=0)
SHEET = "sample,class\n" + "".join(f"A{number},{'ab'[number % 2]}\n" for number in range(7))


@pytest.fixture
def cel(files):
    arrays.write_study(files.folder)
    return files.folder / "cel"


@pytest.mark.parametrize("cdf", ["text.cdf", "binary.cdf"])
def test_rma_equals_affy(files, cel, cdf):
    study = files.read(cel, SHEET, cdf=files.folder / cdf)
    assert (study.features, study.kind) == (arrays.PROBE_SETS, "logged")
    np.testing.assert_allclose(study.values, AFFY.loc[study.features].T, rtol=0, atol=1e-8)


def test_an_archive_may_hold_its_cdf(files, cel):
    shutil.copy(files.folder / "text.cdf", cel)
    study = files.read(Path(shutil.make_archive(files.folder / "raw", "tar", cel)), SHEET)
    np.testing.assert_allclose(study.values, AFFY.loc[study.features].T, rtol=0, atol=1e-8)


def test_one_array_alone_gets_its_training_values(files, cel):
    study = files.read(cel, SHEET, cdf=files.folder / "text.cdf")
    reference = json.loads(json.dumps(study.rma))
    assert reference == study.rma
    alone = study_from(cel / "A2.CEL", training=False, rma=reference)
    assert alone.samples == ["A2"]
    np.testing.assert_allclose(alone.values[0], study.values[2], rtol=0, atol=1e-5)
    reference["probe_effects"] = {"1002_at": reference["probe_effects"]["1002_at"]}
    pruned = study_from(cel / "A2.CEL", training=False, rma=reference)
    assert pruned.values.tolist() == [[alone.values[0, 2]]]


def test_arrays_that_are_not_trained_on_take_no_part(files, cel):
    cdf = files.folder / "text.cdf"
    chosen = files.read(cel, SHEET.replace("A5,b\nA6,a\n", ""), cdf=cdf, drop_unlabelled=True)
    new = files.folder / "new"
    new.mkdir()
    for name in ("A5.CEL", "A6.CEL.gz"):
        shutil.move(cel / name, new)
    study = files.read(cel, SHEET, cdf=cdf, holdout_matrix=new)
    np.testing.assert_array_equal(study.values, chosen.values)
    assert study.rma == chosen.rma
    alone = study_from(new / "A5.CEL", training=False, rma=study.rma)
    np.testing.assert_array_equal(study.cohorts["cohort 1"].values[:1], alone.values)


def test_a_wrong_cdf_is_refused_by_name(files, cel):
    assert "--cdf" in files.refusal(cel, SHEET)
    other = files.write("HG-T100B.cdf", arrays.text_cdf())
    assert "HG-T100B.cdf" in files.refusal(cel, SHEET, cdf=other)
    larger = files.write("big.cdf", arrays.text_cdf().replace(b"Rows=80", b"Rows=90"))
    assert "big.cdf is for 80 × 90" in files.refusal(cel, SHEET, cdf=larger)
    for content in (arrays.text_cdf(), arrays.binary_cdf()):
        assert "cut.cdf" in files.refusal(cel, SHEET, cdf=files.write("cut.cdf", content[:-300]))


@pytest.mark.parametrize("write", [arrays.text_cel, arrays.binary_cel, arrays.console_cel])
def test_a_damaged_or_foreign_array_is_refused_by_name(files, cel, write):
    values = next(arrays.scans(1))
    for content in (write(values)[:9000], write(values, "HG-T100B"), write(values * 0 + 50), b""):
        (cel / "A3.CEL").write_bytes(content)
        assert "A3.CEL" in files.refusal(cel, SHEET, cdf=files.folder / "binary.cdf")
