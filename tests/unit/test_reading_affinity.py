"""Olink's wide export and SomaScan's ADAT, which have a row per sample."""

import pytest

from tests.tables import GENES, SAMPLES, SHEET_TEXT, VALUES, check_assay

OLINK = [
    ["study", "NPX Signature"],
    ["NPX data"],
    ["Panel", *["Toy"] * 22],
    ["Assay", *GENES, "Plate ID", "Inc Ctrl"],
    ["OlinkID", *(f"OID{gene}" for gene in GENES), "", ""],
    *([sample, *row, "P1", 0.1] for sample, row in zip(SAMPLES, VALUES, strict=True)),
    ["CONTROL_SAMPLE_AS-1", *VALUES[0], "P1", 0.1],
    ["LOD", *[0.5] * 20],
    ["Normalization", *["Intensity"] * 20],
]


def as_text(rows):
    return "".join(";".join(map(str, row)) + "\n" for row in rows)


def shifted(titles, at):
    """With a blank cell before position `at`, in the rows that start with one of `titles`."""
    return as_text([*row[:at], "", *row[at:]] if row[0] in titles else row for row in OLINK)


HEADS, BODY = ["Panel", "Assay", "OlinkID"], [*SAMPLES, "CONTROL_SAMPLE_AS-1"]


def test_olink_wide(files):
    check_assay(files.read(as_text(OLINK)), "logged")
    check_assay(files.read(shifted(HEADS + BODY, 1)), "logged")


@pytest.mark.parametrize(
    ("titles", "at", "cause"),
    [
        ([row[0] for row in OLINK], 0, "Assay and OlinkID are in column 2"),
        (HEADS, 0, "Assay and OlinkID are in column 2"),
        (HEADS, 1, "values start before the first assay's column, 3"),
        (["Assay"], 1, "column 2 has an OlinkID but no assay's name"),
        (["OlinkID"], 1, "column 22 has an OlinkID but no assay's name"),
        (BODY, 1, "rows end in column 24, and the Assay row in 23"),
    ],
)
def test_an_olink_export_with_offset_columns_is_refused_as_such(files, titles, at, cause):
    message = files.refusal(shifted(titles, at))
    assert "Olink wide export whose columns are offset" in message
    assert cause in message


def test_a_stray_separator_in_an_olink_export_is_named_by_its_line(files):
    assert "line 6 ('S01') has 24 cells" in files.refusal(shifted(["S01"], 1))


def test_somascan(files):
    symbols = [gene.lower() for gene in GENES]
    rows = [
        ["!Checksum", "0"],
        ["^HEADER"],
        ["^TABLE_BEGIN"],
        ["", "", "", "SeqId", *GENES, "2171-12"],
        ["", "", "", "EntrezGeneSymbol", *symbols, ""],
        ["", "", "", "Type", *["Protein"] * 20, "Hybridization Control Elution"],
        ["SlideId", "SampleId", "SampleType"],
        *([n // 4, SAMPLES[n], "Sample", "", *VALUES[n], 5] for n in range(8)),
        *[[1, "Cal", "Calibrator", "", *VALUES[0], 5]] * 2,
    ]
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    study = files.read(text, SHEET_TEXT.replace("class", "tissue"))
    check_assay(study, "intensities")
    assert study.symbols == symbols
