"""Delimited text and workbooks, as people and programs really save them."""

import bz2
import csv
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from panelforge.formats import limits
from panelforge.formats.tables import table
from tests.tables import (
    CLASSES,
    FRAME,
    GENES,
    MATRIX_TEXT,
    SAMPLES,
    SHEET,
    SHEET_TEXT,
    VALUES,
    assert_is_the_study,
    noted,
)

BY_SAMPLE = FRAME.T.rename_axis(index="sample", columns=None)
R_STYLE = {"index_label": False, "quoting": csv.QUOTE_NONNUMERIC}

RESAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r") + "\n",
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "bars": lambda text: text.replace(",", "|"),
    "aligned with spaces": lambda text: text.replace(",", "   "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "spaces after commas": lambda text: text.replace(",", " , "),
    "title": lambda text: "Liver study, 2024\n\n" + text,
    "padded title": lambda text: "Liver study" + "," * text.split("\n")[0].count(",") + "\n" + text,
    "export details": lambda text: "Exported,2024-01-05\nOperator,lab 2\n\n" + text,
    "comments": lambda text: "# made by a script\n# run 2\n" + text,
    "sep line": lambda text: "sep=,\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n  \n"),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "empty first column": lambda text: "".join(f",{line}\n" for line in text.splitlines()),
    "code fence": lambda text: f"```csv\n{text}```\n",
    "all quoted": lambda text: '"' + text[:-1].replace(",", '","').replace("\n", '"\n"') + '"\n',
    "header case": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("how", RESAVINGS)
def test_resaved_files_give_the_same_study(files, how):
    resave = RESAVINGS[how]
    assert_is_the_study(files.read(resave(MATRIX_TEXT), SHEET_TEXT, label="class"))
    assert_is_the_study(files.read(MATRIX_TEXT, resave(SHEET_TEXT), label="class"))
    one_table = BY_SAMPLE.assign(**{"class": CLASSES}).to_csv()
    assert_is_the_study(files.read(resave(one_table), None, label="class"))


MATRICES = {
    "R write.csv": FRAME.rename_axis("").to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "R write.table": FRAME.to_csv(sep=" ", **R_STYLE),
    "R write.table with decimal commas": FRAME.to_csv(sep=" ", decimal=",", index_label=False),
    "R write.csv2": FRAME.rename_axis("").to_csv(sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(decimal=","),
    "row counter": FRAME.reset_index().to_csv(),
    "ids last": FRAME.reset_index()[[*SAMPLES, "gene"]].to_csv(index=False),
    "annotated": FRAME.assign(Length=range(20), note='a, "b"', entrez_id=range(7, 27)).to_csv(),
    "late remarks": FRAME.assign(flag=[""] * 19 + ["odd"]).to_csv(),
    "totals": pd.concat([FRAME, FRAME.sum().to_frame("Total").T]).assign(Mean=1.5).to_csv(),
    "footnote": MATRIX_TEXT + "Values are in arbitrary units\n",
    "classes above": "," + ",".join(CLASSES) + "\n" + MATRIX_TEXT,
    "grouped digits": FRAME.map("{:,.2f}".format).to_csv(),
    "grouped with spaces": FRAME.map(lambda x: f"{x:,.2f}".replace(",", "\u202f")).to_csv(),
    "grouped with points": FRAME.map(
        lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,"))
    ).to_csv(sep=";"),
    "exponents": FRAME.to_csv(float_format="%.5E"),
    "two-level header": FRAME.set_axis(pd.MultiIndex.from_frame(SHEET), axis=1).to_csv(),
    "long preamble": "A line of prose\n" * 30 + MATRIX_TEXT,
    "transposed": BY_SAMPLE.to_csv(),
}


@pytest.mark.parametrize("kind", MATRICES)
def test_kinds_of_matrix(files, kind):
    assert_is_the_study(files.read(MATRICES[kind]))


def test_blocks_join_up_and_late_faults_are_named(files, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 10)
    assert_is_the_study(files.read())
    assert_is_the_study(files.read(BY_SAMPLE.to_csv()))
    assert "line 22: G21 in S01 reads '1,5'" in files.refusal(MATRIX_TEXT + 'G21,"1,5"' + ",1" * 7)


def test_numbers_are_read_to_the_last_bit(files):
    exact = FRAME / 7
    np.testing.assert_array_equal(files.read(exact.to_csv()).values, exact.T)


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "null", "#N/A", " NA "])
def test_missing_values(files, gap):
    study = files.read(MATRIX_TEXT.replace(str(VALUES[2, 4]), gap))
    assert np.argwhere(np.isnan(study.values)).tolist() == [[2, 4]]
    assert noted(study, "1 missing")


@pytest.mark.parametrize("cell", ["<LOD", "#DIV/0!", "12 ng", "-Inf", "1e400", "0x1A", "1_000"])
def test_a_bad_cell_is_named(files, cell):
    message = files.refusal(MATRIX_TEXT.replace(str(VALUES[2, 4]), cell))
    assert "G05 in S03" in message


def test_a_sample_that_is_all_text_is_not_taken_for_annotation(files):
    assert "S08" in files.refusal(FRAME.assign(S08="failed").to_csv())


@pytest.mark.parametrize(("mark", "thousands"), [(",", "point"), (".", "comma")])
def test_thousands_or_decimals_must_be_stated(files, mark, thousands):
    whole = FRAME.round()
    text = whole.map(lambda x: f"{x:,.0f}".replace(",", mark)).to_csv(sep="\t")
    assert "--decimal" in files.refusal(text)
    np.testing.assert_array_equal(files.read(text, decimal=thousands).values, whole.T)


def test_three_decimals_are_not_taken_for_thousands(files):
    logs = np.log2(FRAME).round(3)
    np.testing.assert_array_equal(files.read(logs.to_csv(float_format="%.3f")).values, logs.T)


def test_rows_of_the_wrong_length_and_stray_quotes(files):
    assert "line 21 ('G20') has 8 cells" in files.refusal(MATRIX_TEXT[: MATRIX_TEXT.rindex(",")])
    assert "line 4" in files.refusal(MATRIX_TEXT.replace("G03,", "G03,5,"))
    assert "quote" in files.refusal(MATRIX_TEXT.replace("G03", '"G03').replace("G07", 'G07"'))
    assert "not with a header" in files.refusal(FRAME.to_csv(header=False))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "mac_roman"])
def test_accents_survive(files, encoding):
    sheet = SHEET_TEXT.replace("tumour", "tumeur légère").encode(encoding)
    stated = {"encoding": encoding} if encoding == "mac_roman" else {}
    assert files.read(samples=sheet, **stated).classes == ["normal", "tumeur légère"]


def test_ids_are_text_as_written(files):
    samples = [f"00{number}" for number in range(8, 0, -1)]
    genes = ["NA", "nan", "None", "1e5", "007", "=A1", "TRUE", *GENES[7:]]
    frame = FRAME.set_axis(samples, axis=1).set_axis(genes).rename_axis("anything")
    study = files.read(frame.to_csv(), SHEET.assign(sample=samples).to_csv(index=False))
    assert_is_the_study(study, samples, genes)


def test_numeric_feature_ids_are_not_a_sample(files):
    genes = [str(number) for number in range(7157, 100, -353)]
    study = files.read(FRAME.set_axis(genes).rename_axis("EGID").to_csv(), None)
    assert (study.samples, study.features, study.spectra) == (SAMPLES, genes, False)


def test_a_class_coded_as_numbers_is_no_feature(files):
    codes = [int(name == "tumour") for name in CLASSES]
    by_sample = BY_SAMPLE.assign(relapse=codes, age=range(50, 58)).to_csv()
    by_gene = pd.concat([pd.DataFrame([codes], ["relapse"], SAMPLES), FRAME]).to_csv()
    for text in (by_sample, by_gene):
        study = files.read(text, None, label="relapse", positive=0)
        assert (study.features, study.positive) == (GENES, "0")
        assert study.labels == [str(code) for code in codes]
    assert files.read(by_sample, None, label="relapse", measured="age").features == [*GENES, "age"]
    sheet = SHEET.assign(relapse=codes).to_csv(index=False)
    assert files.read(by_sample, sheet, label="class").features == GENES
    recoded = by_sample.replace("relapse", "V31")
    assert files.read(recoded).features == GENES
    assert files.read(recoded, measured="V31").features == [*GENES, "V31"]


def test_a_table_without_ids(files):
    study = files.read(BY_SAMPLE.assign(label=CLASSES).to_csv(index=False), None)
    assert_is_the_study(study, [f"row{number}" for number in range(1, 9)])


def test_patient_numbers_are_not_a_feature(files):
    numbers = [str(number) for number in (105, 103, 109, 101, 102, 108, 107, 104)]
    text = BY_SAMPLE.set_axis(numbers).rename_axis("Pat").assign(label=CLASSES).to_csv()
    assert_is_the_study(files.read(text, None), numbers)


def test_a_feature_that_is_mostly_undetected_is_not_taken_for_annotation(files):
    table = BY_SAMPLE.assign(**{gene: ["n.d."] * 7 + [5] for gene in ("G01", "G20")})
    assert "n.d." in files.refusal(table.drop(columns="G01").to_csv(), None)
    assert "G01 in S01" in files.refusal(table.drop(columns="G20").T.to_csv(), None)


def test_orientation_without_labels(files):
    nameless = FRAME.rename_axis(None)
    assert files.read(nameless.to_csv(), None).samples == SAMPLES
    assert files.read(nameless.T.to_csv(), None).samples == SAMPLES
    assert files.read(nameless.to_csv(), None, samples_in="rows").samples == GENES
    hints = {"features": GENES[:3], "training": False}
    for one in (nameless.iloc[:3, :1], nameless.iloc[:3, :1].T):
        study = files.read(one.to_csv(), None, hints=hints)
        assert (study.samples, study.values.tolist()) == (["S01"], [VALUES[0, :3].tolist()])


def test_workbooks(files):
    path = files.folder / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Made for a test"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="values", startrow=2, startcol=1)
        SHEET.to_excel(book, sheet_name="samples", index=False)
    assert "values, samples" in files.refusal(path, None)
    assert_is_the_study(files.read(path, path, worksheet="values", samples_worksheet="samples"))


@pytest.mark.parametrize(
    ("limit", "value"),
    [("FEATURES", 19), ("SAMPLES", 7), ("CELLS", 159), ("BYTES", 999), ("LINE_LENGTH", 50)],
)
def test_limits(files, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert f"more than {value}" in files.refusal(gzip.compress(MATRIX_TEXT.encode()))


def test_files_that_cannot_be_read(files):
    assert "No such file" in files.refusal(files.folder / "absent.csv")
    assert "cut short" in files.refusal(gzip.compress(MATRIX_TEXT.encode())[:-200])
    assert ".xlsx" in files.refusal(("old.xls", b"\xd0\xcf"))
    assert "empty" in files.refusal(b"")
