"""One study, as today's instruments and pipelines write it."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from tests.tables import CLASSES, FRAME, GENES, SAMPLES, SHEET, VALUES, check_assay

SYMBOLS = [gene.lower() for gene in GENES]
LONG = FRAME.rename_axis(columns="sample").T.stack().rename("value").reset_index()
BETA = FRAME / (FRAME + 800)
CT = (36 - np.log2(FRAME)).round(2)


def wide(about, *quantities, extra=None):
    """Annotation columns, then a block of columns for each (pattern, frame)."""
    blocks = [frame.rename(columns=pattern.format) for pattern, frame in quantities]
    table = pd.concat([pd.DataFrame(about, FRAME.index), *blocks], axis=1)
    if extra:
        table = pd.concat([table, table[:1].assign(**extra)])
    return table.reset_index(drop=True)


def long(names, *extras, **columns):
    table = LONG.set_axis(names, axis=1).assign(**columns)
    return pd.concat([table, *(table[:1].assign(**extra) for extra in extras)], ignore_index=True)


def detection(pattern, titles):
    table = wide({"ID_REF": GENES}, (pattern, BETA))
    for at, sample in enumerate(SAMPLES):
        table.insert(2 + 2 * at, titles.format(sample), 1e-5, allow_duplicates=True)
    return table


TABLES = {
    "MaxQuant": wide(
        {"Protein IDs": GENES, "Gene names": SYMBOLS, "Peptides": 4, "Decoy": "", "Intensity": 9},
        ("Intensity {}", FRAME * 2),
        ("LFQ intensity {}", FRAME),
        extra={"Protein IDs": "X", "Decoy": "+"},
    ),
    "MaxQuant through R": wide({"Protein.IDs": GENES, "Score": 4.5}, ("LFQ.intensity.{}", FRAME)),
    "FragPipe": wide(
        {"Protein": "sp|x", "Protein ID": GENES, "Gene": SYMBOLS, "Combined Total Peptides": 3},
        ("{} Spectral Count", FRAME.round()),
        ("{} Unique Intensity", FRAME / 2),
        ("{} Intensity", FRAME),
        extra={"Protein": "contam_sp|K", "Protein ID": "K"},
    ),
    "TMT-Integrator": wide(
        {"Index": GENES, "NumberPSM": 3, "MaxPepProb": 1, "ReferenceIntensity": 20.5}, ("{}", FRAME)
    ),
    "DIA-NN proteins": wide(
        {"Protein.Group": GENES, "Protein.Ids": GENES, "Genes": SYMBOLS, "N.Sequences": 3},
        ("/data/{}.d", FRAME),
    ),
    "DIA-NN precursors": wide(
        {"Protein.Group": "P1", "Genes": "a", "Proteotypic": 1, "Precursor.Id": GENES},
        ("C:\\runs\\{}.wiff", FRAME),
    ),
    "DIA-NN report": long(
        ["Run", "Protein.Group", "PG.MaxLFQ"],
        {"Precursor.Quantity": 5},
        {"PG.MaxLFQ": 1, "Q.Value": 0.04},
        {"Protein.Group": "X", "Decoy": 1},
        **{"Q.Value": 0.001, "Precursor.Quantity": 3, "Decoy": 0},
    ),
    "Spectronaut pivot": wide(
        {"PG.ProteinGroups": GENES, "PG.Genes": SYMBOLS},
        ("[1] {}.raw.PG.Qvalue", FRAME * 0),
        ("[1] {}.raw.PG.Quantity", FRAME),
    ),
    "Spectronaut report": long(["R.FileName", "PG.ProteinAccessions", "PG.Quantity"], {}),
    "MZmine 2": wide({"row ID": GENES, "row m/z": 100.5}, ("{}.mzXML Peak height", FRAME)),
    "MZmine 3": wide(
        {"id": GENES, "area": 5, "rt": 1.5, "mz": 100.5},
        ("datafile:{}.mzML:height", FRAME / 2),
        ("datafile:{}.mzML:area", FRAME),
    ),
    "XCMS": wide(
        {"": GENES, "mzmed": 1.5, "mzmin": 1.4, "rtmed": 60, "npeaks": 8, "KO": 4, "WT": 3},
        ("{}.CDF", FRAME),
    ).assign(isotopes="", pcgroup=2),
    "MetaboLights": wide(
        {
            "database_identifier": GENES,
            "metabolite_identification": ["", *GENES[1:]],
            "mass_to_charge": 100.5,
            "taxid": 9606,
            "smallmolecule_abundance_sub": "",
        },
        ("{}", FRAME),
    ),
    "BeadStudio": wide(
        {"PROBE_ID": GENES}, ("{}.AVG_Signal", FRAME), ("{}.Detection Pval", FRAME * 0 + 0.3)
    ),
}
OLINK = long(
    ["SampleID", "Assay", "NPX"],
    {"SampleID": "PC1", "SampleType": "PLATE_CONTROL"},
    {"Assay": "Extension control 1", "OlinkID": "OID0", "AssayType": "ext_ctrl"},
    OlinkID="OID" + LONG["gene"],
    SampleType="SAMPLE",
    AssayType="assay",
    Count=range(len(LONG)),
    PlateID=["P1"] * 80 + ["P2"] * 80,
)


@pytest.mark.parametrize("maker", TABLES)
def test_tables_of_intensities(files, maker):
    table = TABLES[maker]
    text = table.to_csv(index=False, sep="\t")
    check_assay(files.read(text), "intensities")
    check_assay(
        files.read("Export of 3 May\n" + table.to_csv(index=False, sep=";", decimal=",")),
        "intensities",
    )
    check_assay(study_from(table, SHEET), "intensities")
    assert files.read(text, None).values.shape == VALUES.shape


@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    st.sampled_from(list(TABLES)),
    st.integers(0, 1500),
    st.integers(0, 40),
    st.sampled_from(["", ",", "\n", "NA", '"', "inf"]),
)
def test_a_damaged_table_gives_a_study_or_a_message(files, maker, start, length, insert):
    text = TABLES[maker].to_csv(index=False)
    with suppress(InputError):
        study = files.read(text[:start] + insert + text[start + length :], None)
        assert study.values.shape == (len(set(study.samples)), len(set(study.features)))
        assert not np.isinf(study.values).any()


def test_logarithms_under_a_vendors_headers_are_no_intensities(files):
    table = wide({"Protein IDs": GENES}, ("LFQ intensity {}", np.log2(FRAME)))
    assert files.read(table.to_csv(index=False)).kind is None


def test_words_and_zeros_for_not_quantified(files):
    text = TABLES["Spectronaut pivot"].to_csv(index=False)
    text = text.replace(str(VALUES[0, 0]), "Filtered").replace(str(VALUES[1, 0]), "0")
    study = files.read(text)
    assert np.argwhere(np.isnan(study.values)).tolist() == [[0, 0], [1, 0]]
    assert study.symbols == SYMBOLS


def test_olink_long_and_parquet(files):
    table = OLINK.assign(NPX=np.log2(OLINK["NPX"]))
    table.to_parquet(files.folder / "npx.parquet")
    for source in (table.to_csv(index=False, sep=";"), files.folder / "npx.parquet"):
        study = files.read(source)
        check_assay(study, "logged", np.log2(VALUES))
        assert study.batches == ["P1"] * 4 + ["P2"] * 4


def test_mwtab(files):
    factors = "".join(
        f"SUBJECT_SAMPLE_FACTORS  \tP{n // 2}\t{SAMPLES[n]}\tOrgan:Gut | Tissue:{CLASSES[n]}\t\n"
        for n in range(8)
    )
    table = FRAME.rename_axis("Samples").to_csv(sep="\t")
    text = f"#METABOLOMICS WORKBENCH\n{factors}NMR_METABOLITE_DATA_START\n{table}"
    study = files.read(text + "NMR_METABOLITE_DATA_END\n#END\n", None)
    check_assay(study, "intensities")
    assert study.groups[:3] == ["P0", "P0", "P1"]
    assert "cut short" in files.refusal(text, None)


@pytest.mark.parametrize(
    ("pattern", "titles"),
    [("{}", "Detection Pval"), ("{}", "{}_Detection_Pval"), ("{}.AVG_Beta", "{}.Detection Pval")],
)
def test_methylation(files, pattern, titles):
    table, expected = detection(pattern, titles), BETA.T.to_numpy().copy()
    table.iloc[3, 2], expected[0, 3] = 0.2, np.nan
    check_assay(files.read(table.to_csv(index=False)), "beta", expected)
    assert files.read(table.to_csv(index=False), None).samples == SAMPLES


def test_methylated_and_unmethylated_signals(files):
    signals = ("{} Unmethylated Signal", FRAME * 0 + 700), ("{} Methylated Signal", FRAME)
    check_assay(files.read(wide({"ID_REF": GENES}, *signals).to_csv(index=False)), "beta", BETA.T)


def per_sample(header, row, top="", bottom=""):
    return lambda values: (top + header + "".join(map(row.format, GENES, values)) + bottom).replace(
        " ", "\t"
    )


FOLDERS = {
    "{}_ReadsPerGene.out.tab": per_sample("N_unmapped 9 9 9\n", "{} {} 1 2\n"),
    "{}/salmon/quant.sf": per_sample("Name Length TPM NumReads\n", "{} 90 1.5 {}\n"),
    "{}/abundance.tsv": per_sample("target_id length est_counts tpm\n", "{} 90 {} 1.5\n"),
    "{}.genes.results": per_sample("gene_id length expected_count TPM\n", "{} 90 {} 1.5\n"),
    "id-{0}/{0}.rna_seq.augmented_star_gene_counts.tsv": per_sample(
        "#gene-model\ngene_id gene_name unstranded tpm_unstranded\nN_unmapped  9 \n", "{} a {} 1\n"
    ),
    "{}.RCC": per_sample(
        "CodeClass,Name,Accession,Count\n",
        "Endogenous,{},NM_1,{}\n",
        "<Header>\n</Header>\n<Code_Summary>\n",
        "Negative,N1,ERCC,4\n</Code_Summary>\n",
    ),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_file_per_sample(files, name):
    for sample, values in zip(SAMPLES, VALUES, strict=True):
        path = files.write("run/" + name.format(sample), FOLDERS[name](values))
        files.write(path.with_name("Log.final.out"), "Started | today\n")
    check_assay(files.read(files.folder / "run"), "counts")
    bare = files.read(files.folder / "run", None)
    assert (bare.samples, bare.labels) == (SAMPLES, None)
    alone = files.read(path, None, hints={"training": False})
    assert alone.values.tolist() == [VALUES[-1].tolist()]


def test_any_long_table(files):
    labelled = LONG.merge(SHEET).sample(frac=1, random_state=0)
    study = files.read(labelled.to_csv(), None)
    found = pd.DataFrame(study.values, study.samples, study.features)
    np.testing.assert_array_equal(found.loc[SAMPLES, GENES], VALUES)
    assert dict(zip(study.samples, study.labels, strict=True)) == dict(SHEET.to_numpy())
    odd = LONG.set_axis(["tube", "thing", "reading"], axis=1).to_csv(index=False)
    assert "--long" in files.refusal(odd)
    check_assay(files.read(odd, long=["tube", "thing", "reading"]), None)
    assert "'tube'" in files.refusal(odd, long=["tub", "thing", "reading"])
    assert "G01 in S01 two values" in files.refusal(LONG.to_csv(index=False) + "S01,G01,5\n")
    assert "G02 in S09" in files.refusal(LONG.to_csv(index=False) + "S09,G02,low\n")


@pytest.mark.parametrize("code", ["Undetermined", 999, 45, 40])
def test_ct_non_detects(files, code):
    table, expected = CT.astype(object), CT.T.to_numpy().copy()
    table.iloc[2, :2], expected[:2, 2] = code, np.nan
    check_assay(files.read(table.to_csv()), "ct", expected)


def test_a_qpcr_export_with_replicate_wells(files):
    wells = long(["Sample Name", "Target Name", "CT"], Task="UNKNOWN")
    cycles = CT.T.to_numpy().ravel()
    wells = pd.concat([wells.assign(CT=ct) for ct in (cycles - 0.1, cycles + 0.1, "Undetermined")])
    text = "* Block Type = 96\n[Results]\n" + wells.to_csv(index=False) + ",G01,38,NTC\n"
    check_assay(files.read(text), "ct", CT.T)


def test_tpm_by_name(files):
    check_assay(files.read(("GSE1_FPKM.csv", FRAME.to_csv())), "tpm")
    check_assay(files.read(FRAME.add_suffix("_TPM").to_csv()), "tpm")
    assert files.read(("log2_tpm.csv", np.log2(FRAME).to_csv())).kind is None
    assert files.read(kind="counts").kind == "counts"
