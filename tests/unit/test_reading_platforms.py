"""Features matched across platforms, for test cohorts and for new samples."""

import anndata
import numpy as np
import pandas as pd
import pytest

from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from panelforge.formats.study import Study
from panelforge.formats.study.matching import match_features
from tests.tables import CLASSES, FRAME, GENES, SAMPLES, SHEET, VALUES, noted

NEW = (FRAME + 1).add_prefix("N")
NEW_SHEET = SHEET.assign(sample=NEW.columns)


def test_ids_then_versions_then_symbols():
    features = ["p1", "ENSG01.7", "ENSG02.1", "ENSG02.2", "weak", "strong", "shared", "MYC|4609"]
    symbols = ["ESR1", "", "", "", "TP53", "TP53", "TP53 /// WRAP53", ""]
    study = Study(np.arange(8.0)[None], ["a"], features, symbols=symbols)
    wanted = ["p1", "ENSG01.2", "ENSG02", "TP53", "q9", "MYC", "KRAS", "TP53#2"]
    match = match_features(study, wanted, ["TP53", "", "", "", "WRAP53", "", "", ""])
    assert match.columns.tolist() == [0, 1, -1, 5, 6, 7, -1, -1]
    assert len(match.notes) == 3
    assert match_features(study, features).notes == []


def test_probes_meet_symbols_as_genes(files):
    probes = pd.concat([FRAME / 2, FRAME]).set_axis([f"{n}_at" for n in range(40)])
    table = pd.DataFrame({"probe_id": probes.index, "symbol": GENES * 2})
    table.loc[40] = ["39_at", "OTHER"]
    study = files.read(
        probes.to_csv(),
        annotation=table.to_csv(index=False),
        holdout_matrix=NEW[:1:-1].to_csv(),
        holdout_samples=NEW_SHEET.to_csv(),
    )
    assert sorted(study.features) == GENES[2:]
    chosen = dict(zip(study.features, study.feature_columns["probe"], strict=True))
    assert (chosen["G03"], chosen["G20"]) == ("22_at", "19_at")
    np.testing.assert_array_equal(study.values, probes.loc[[*chosen.values()]].T)
    np.testing.assert_array_equal(study.cohorts["cohort 1"].values, NEW.loc[study.features].T)
    assert noted(study, "18 of the study's 21 genes")


def test_several_cohorts_in_memory():
    renamed = NEW.set_axis([f"x{gene}" for gene in GENES])[:-2]
    cells = anndata.AnnData(
        (renamed.T + 1).to_numpy(),
        obs=NEW_SHEET.set_index("sample"),
        var=pd.DataFrame({"gene_symbol": GENES[:-2]}, renamed.index),
    )
    options = ReadOptions.parse(
        {
            "samples": SHEET,
            "holdout_matrix": [NEW[1:], cells],
            "holdout_samples": NEW_SHEET,
            "holdout_names": ["Oslo", "Lyon"],
            "annotation": pd.DataFrame({"note": "x"}, GENES),
        }
    )
    study = study_from(FRAME, None, options)
    assert (list(study.cohorts), study.features) == (["Oslo", "Lyon"], GENES[1:-2])
    assert study.cohorts["Lyon"].labels == CLASSES
    np.testing.assert_allclose(study.cohorts["Lyon"].values, VALUES[:, 1:-2] + 2)
    with pytest.raises(InputError, match="holdout_names has 1"):
        ReadOptions.parse({"holdout_matrix": ["a", "b"], "holdout_names": "x"})


def test_too_few_shared_features_are_refused(files):
    cohort = {"holdout_matrix": NEW[:3].to_csv(), "holdout_samples": NEW_SHEET.to_csv()}
    assert "--holdout-annotation" in files.refusal(**cohort)


@pytest.mark.parametrize(
    "platform",
    ["G02\nG04\nG06\nZ\n", "gene\nG06\nG02\nG04\n", NEW[1:6:2].to_csv(), NEW[1:6:2].T.to_csv()],
)
def test_a_platform_limits_discovery(files, platform):
    study = files.read(platform=platform)
    assert (study.features, study.samples, study.cohorts) == (["G02", "G04", "G06"], SAMPLES, {})


def test_a_training_patient_is_not_tested(files):
    def read(ours, theirs, **options):
        return files.read(
            samples=SHEET.assign(patient=ours).to_csv(),
            holdout_matrix=NEW.to_csv(),
            holdout_samples=NEW_SHEET.assign(patient=theirs).to_csv(),
            **options,
        ).cohorts["cohort 1"]

    assert "NS01" not in read(list("abcdefgh"), list("astuvwxy")).samples
    assert len(read(list("abcdefgh"), list("astuvwxy"), group=False).samples) == 8
    assert len(read(range(1, 9), range(1, 9)).samples) == 8


def test_a_cohort_has_its_own_kind_and_its_own_label_column():
    for values, kind in [(NEW, "tpm"), (np.log2(NEW), None)]:
        cohort = {"holdout_matrix": values, "holdout_samples": NEW_SHEET}
        study = study_from(FRAME.T, CLASSES, ReadOptions.parse({"kind": "tpm", **cohort}))
        assert (study.cohorts["cohort 1"].kind, study.cohorts["cohort 1"].labels) == (kind, CLASSES)
