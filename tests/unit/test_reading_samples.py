"""Joining sheets, choosing samples and classes, second cohorts and annotation."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest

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


def sheet_with(**columns):
    return SHEET.assign(**columns).to_csv(index=False)


def test_the_sheet_is_joined_by_id(files):
    extra = pd.DataFrame({"sample": ["S99"], "class": ["other"]})
    sheet = pd.concat([extra, SHEET[::-1], SHEET[:1]]).assign(plate="P1")
    study = files.read(samples=sheet[["plate", "class", "sample"]].to_csv(index=False))
    assert_is_the_study(study)
    assert noted(study, "unused", "S99")
    assert noted(study, "repeats", "S01")


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET.to_csv(index=False, header=False),
        SHEET.to_csv(),
        SHEET.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_ALL),
        SHEET.set_index("sample").to_csv(sep="\t", index_label=False),
        sheet_with(remark=["two\nlines, and a comma", *[""] * 7]),
        SHEET.set_axis(["Tube", "Diagnosis"], axis=1).to_csv(index=False),
        "Samples\n" + SHEET.set_axis(["Tube", "Diagnosis"], axis=1).to_csv(index=False),
        "Study 12,\n" + SHEET.set_axis(["Tube", "Diagnosis"], axis=1).to_csv(index=False),
    ],
)
def test_kinds_of_sheet(files, sheet):
    assert_is_the_study(files.read(samples=sheet))


@pytest.mark.parametrize("pattern", ["bam/{}.sorted.bam", "{}_Aligned.out.bam", "{}/hits.bam"])
def test_file_names_stand_for_their_samples(files, pattern):
    assert_is_the_study(files.read(FRAME.rename(columns=pattern.format).to_csv()))


def test_names_that_r_changed_match_only_one_to_one(files):
    listed = [f"{number}-A" for number in range(1, 9)]
    matrix = FRAME.set_axis([f"X{number}.A" for number in range(1, 9)], axis=1).to_csv()
    assert_is_the_study(files.read(matrix, sheet_with(sample=listed)), listed)
    assert "X1.A" in files.refusal(matrix, sheet_with(sample=listed) + "1 A,normal\n")


def test_faults_of_identity_are_named(files):
    assert "S07" in files.refusal(samples=SHEET_TEXT.replace("S07", "S70"))
    assert "conflicting rows for S01" in files.refusal(samples=SHEET_TEXT + "S01,normal\n")
    assert "called S04" in files.refusal(MATRIX_TEXT.replace("S05", "S04"))
    assert "--sample-id" in files.refusal(samples=sheet_with(patient=SAMPLES[::-1]))
    assert_is_the_study(files.read(samples=sheet_with(patient=SAMPLES[::-1]), sample_id="sample"))


def test_repeated_features_are_all_kept(files):
    study = files.read(MATRIX_TEXT.replace("G02", "G01").replace("G03", "G01#2"))
    assert_is_the_study(study, features=["G01", "G01#3", "G01#2", *GENES[3:]])


@pytest.mark.parametrize("slip", ["tumuor", "Tumour", "tumor", "tumour.", "tumours", "tomour"])
def test_near_misses_are_refused_even_when_classes_are_chosen(files, slip):
    sheet = SHEET_TEXT.replace("S03,tumour", f"S03,{slip}")
    assert slip in files.refusal(samples=sheet)
    assert slip in files.refusal(samples=sheet, classes=["tumour", "normal"])
    assert slip in files.read(samples=sheet, classes=["tumour", "normal", slip]).classes


@pytest.mark.parametrize(
    "pair",
    [
        ("stage II", "stage III"),
        ("ER+", "ER-"),
        ("Luminal A", "Luminal B"),
        ("typical", "atypical"),
        ("grade 1", "grade 2"),
        ("KIRC", "KIRP"),
    ],
)
def test_similar_classes_are_not_slips(files, pair):
    assert files.read(samples=sheet_with(**{"class": pair * 4})).classes == sorted(pair)


def test_the_label_column_is_taken_only_when_obvious(files):
    sheet = SHEET.rename(columns={"class": "tissue"}).assign(batch=[1, 2] * 4)
    assert noted(files.read(samples=sheet.to_csv()), "classes from 'tissue'")
    two = sheet.assign(relapse=["yes", "no"] * 4).to_csv()
    assert "'tissue', 'relapse'" in files.refusal(samples=two)
    assert files.read(samples=two, hints={"needs_labels": False}).labels is None
    assert "Did you mean 'tissue'" in files.refusal(samples=two, label="tisue")


def test_choosing_samples(files):
    sheet = sheet_with(split=["train"] * 6 + ["test"] * 2, patient=list("aabbccdd"), run=[1, 2] * 4)
    options = {"where": {"split": "train"}, "group": "Patient", "batch": "run"}
    study = files.read(samples=sheet, positive="normal", **options)
    assert (study.samples, study.groups) == (SAMPLES[:6], list("aabbcc"))
    assert (study.batches, study.positive) == (["1", "2"] * 3, "normal")
    assert [count for _, count in study.flow] == [8, 8, 6]
    np.testing.assert_array_equal(study.values, VALUES[:6])
    assert files.read(classes="normal").samples == ["S02", "S05", "S07", "S08"]
    assert "Did you mean 'train'" in files.refusal(samples=sheet, where={"split": "trian"})
    assert "Did you mean 'tumour'" in files.refusal(positive="tumor")
    assert "S01" in files.refusal(samples=sheet_with(patient=["", *"abbccdd"]), group="patient")
    assert "Did you mean 'G01'" in files.refusal(ignore="G01x")
    assert files.read(ignore=["S01", "G01"]).values.shape == (7, 19)


@pytest.mark.parametrize("row", ["S03,\n", "S03,NA\n", ""])
def test_samples_without_a_class_are_dropped_only_when_asked(files, row):
    sheet = SHEET_TEXT.replace("S03,tumour\n", row)
    assert "--drop-unlabelled" in files.refusal(samples=sheet)
    study = files.read(samples=sheet, drop_unlabelled=True)
    assert "S03" not in study.samples
    assert noted(study, "Set aside", "S03")


def test_samples_to_predict_need_no_class(files):
    sheet = SHEET_TEXT.replace("S03,tumour", "S03,NA")
    assert files.read(samples=sheet, hints={"training": False}).labels[2] == ""


def test_copies_of_a_sample_stay_together(files):
    study = files.read(FRAME.assign(S03=FRAME["S01"]).to_csv())
    assert study.groups == ["S01", "S02", "S01", *SAMPLES[3:]]
    assert files.read().groups is None


def test_a_second_cohort(files):
    second = (FRAME + 1).assign(S01=FRAME["S04"])[:0:-1].add_prefix("N")
    cohort = {
        "holdout_matrix": second.to_csv(),
        "holdout_samples": sheet_with(sample=second.columns, patient=list("stuvwxyz")),
    }
    study = files.read(**cohort)
    (holdout,) = study.cohorts.values()
    assert study.features == holdout.features == GENES[1:]
    assert holdout.labels == CLASSES[1:]
    np.testing.assert_array_equal(holdout.values, VALUES[1:, 1:] + 1)
    assert noted(study, "NS01 is S04")
    sheet = sheet_with(patient=list("abcdefgz"))
    assert "not independent" in files.refusal(samples=sheet, group="patient", **cohort)


def test_annotation(files):
    table = "# platform\nsymbol\tprobe\tentrez\nTP53\tG02\t7157\nA /// B\tG05\t1 /// 2\nX\tG99\t9\n"
    gaf = "!gaf-version: 2.2\n" + "".join(
        f"UniProtKB\tP1\t{gene}\t{relation}\tGO:0005576\tPMID:1\tIDA\n"
        for gene, relation in [("B", "located_in"), ("TP53", "NOT|located_in")]
    )
    papers = "#tax_id\tGeneID\tPubMed_ID\n" + "".join(
        f"9606\t{gene}\t{paper}\n" for gene, paper in [(7157, 1), (7157, 2), (1, 5), (2, 5), (9, 3)]
    )
    options = {
        "annotation": table,
        "gene_sets": [
            files.write("a.gmt", "one\t\tTP53\tA\tZ\nnone\tx\tZ\n"),
            files.write("b.gaf", gaf),
        ],
        "citations": ("gene2pubmed.gz", gzip.compress(papers.encode())),
    }
    study = files.read(gene_set_id="symbol", citation_id="entrez", **options)
    assert study.feature_columns["symbol"][:5] == ["", "TP53", "", "", "A /// B"]
    assert study.gene_sets == {"one": [1, 4], "GO:0005576": [4]}
    assert study.citations == [0, 2, 0, 0, 1] + [0] * 15
    assert files.read(citation_id="entrez", **options).gene_sets == study.gene_sets
    assert "--gene-set-id" in files.refusal(gene_set_id="entrez", citation_id="entrez", **options)
    assert "--citation-id" in files.refusal(gene_set_id="symbol", **options)
