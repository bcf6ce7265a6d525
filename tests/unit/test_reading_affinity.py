"""Olink's wide export and SomaScan's ADAT, which have a row per sample."""

from tests.tables import GENES, SAMPLES, SHEET_TEXT, VALUES, check_assay


def test_olink_wide(files):
    rows = [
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
    check_assay(files.read("".join(";".join(map(str, row)) + "\n" for row in rows)), "logged")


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
