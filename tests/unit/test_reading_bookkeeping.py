"""Annotation, records and ids, which are told from the measurements beside them."""

import numpy as np
import pandas as pd

from panelforge.formats.reader import study_from
from tests.tables import CLASSES, FRAME, GENES, SAMPLES, SHEET, VALUES, check_assay, noted


def test_annotation_columns_are_never_samples(files):
    about = {"Protein Length": 500, "Coverage [%]": 3.5, "# Unique Peptides": 4, "MW [kDa]": 5.5}
    assert files.read(FRAME.assign(**about).to_csv(), None).samples == SAMPLES


def test_records_of_the_samples_are_never_features(files):
    records = {
        "n": range(1, 9),
        "Injection order": [3, 1, 2, 8, 7, 6, 5, 4],
        "OS_MONTHS": 1.5,
        "_volume": VALUES[:, 0],
        "V9": [7.5 if name == "tumour" else 2 for name in CLASSES],
    }
    table = FRAME.T.assign(**records, ERCC=1).rename(columns={"ERCC": "ERCC-00002"})
    check_assay(files.read(table.to_csv()), None)
    check_assay(files.read(table.T.to_csv()), None)


def test_genes_with_names_like_records_are_kept(files):
    genes = ["EFS", "IDS", "GC", "NO", *GENES[4:]]
    for table in (FRAME.set_axis(genes), FRAME.set_axis(genes).T):
        assert files.read(table.to_csv()).features == genes


def test_copies_of_any_outcome_are_set_aside():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(100, 5)), columns=list("ABCDE"))
    time, event = random.exponential(size=100), np.arange(100) % 2
    nearly = np.where(np.arange(100) < 2, 1 - event, event)
    study = study_from(table.assign(time=time, event=event, F=np.log(time), G=nearly))
    assert study.features == list("ABCDE")
    assert noted(study, "F, G", "restates the outcome")


def test_ids_after_row_numbers_and_no_ids_at_all(files):
    check_assay(
        files.read(FRAME.reset_index().rename_axis("Unnamed: 0").reset_index().to_csv()), None
    )
    table = FRAME.T.assign(label=CLASSES, smoking=["yes", "no", *[""] * 6])
    assert files.read(table.to_csv(index=False), None).samples[0] == "row1"


def test_tcga_barcodes(files):
    patients = [f"TCGA-AB-000{number}" for number in range(8)]
    matrix = FRAME.set_axis([f"{name}-01A-11R-A1-07" for name in patients], axis=1)
    for ending in ("", "-01", "-01A"):
        listed = [name + ending for name in patients]
        assert files.read(matrix.to_csv(), SHEET.assign(sample=listed).to_csv()).samples == listed
    paired = matrix.rename(columns={matrix.columns[1]: f"{patients[0]}-11A-11R-A1-07"})
    message = files.refusal(paired.to_csv(), SHEET.assign(sample=patients).to_csv())
    assert "Several samples could be its TCGA-AB-0000" in message
    bare = files.read(paired.rename_axis("sample").to_csv(), None)
    assert (bare.features, bare.groups[:3]) == (GENES, [patients[0], patients[0], patients[2]])
