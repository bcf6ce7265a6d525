"""One study, as today's instruments and pipelines write it."""

import base64
import zlib
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from tests.tables import CLASSES, FRAME, GENES, SAMPLES, SHEET, SHEET_TEXT, VALUES, noted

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


def check(study, kind, values=VALUES):
    assert (study.samples, study.features, study.labels) == (SAMPLES, GENES, CLASSES)
    np.testing.assert_allclose(study.values, values, rtol=1e-12)
    assert study.kind == kind


@pytest.mark.parametrize("maker", TABLES)
def test_tables_of_intensities(files, maker):
    table = TABLES[maker]
    text = table.to_csv(index=False, sep="\t")
    check(files.read(text), "intensities")
    check(
        files.read("Export of 3 May\n" + table.to_csv(index=False, sep=";", decimal=",")),
        "intensities",
    )
    check(study_from(table, SHEET), "intensities")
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
        check(study, "logged", np.log2(VALUES))
        assert study.batches == ["P1"] * 4 + ["P2"] * 4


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
    check(files.read("".join(";".join(map(str, row)) + "\n" for row in rows)), "logged")


def test_somascan(files):
    rows = [
        ["!Checksum", "0"],
        ["^HEADER"],
        ["^TABLE_BEGIN"],
        ["", "", "", "SeqId", *GENES, "2171-12"],
        ["", "", "", "EntrezGeneSymbol", *SYMBOLS, ""],
        ["", "", "", "Type", *["Protein"] * 20, "Hybridization Control Elution"],
        ["SlideId", "SampleId", "SampleType"],
        *([n // 4, SAMPLES[n], "Sample", "", *VALUES[n], 5] for n in range(8)),
        *[[1, "Cal", "Calibrator", "", *VALUES[0], 5]] * 2,
    ]
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    study = files.read(text, SHEET_TEXT.replace("class", "tissue"))
    check(study, "intensities")
    assert study.symbols == SYMBOLS


def test_mwtab(files):
    factors = "".join(
        f"SUBJECT_SAMPLE_FACTORS  \tP{n // 2}\t{SAMPLES[n]}\tOrgan:Gut | Tissue:{CLASSES[n]}\t\n"
        for n in range(8)
    )
    table = FRAME.rename_axis("Samples").to_csv(sep="\t")
    text = f"#METABOLOMICS WORKBENCH\n{factors}NMR_METABOLITE_DATA_START\n{table}"
    study = files.read(text + "NMR_METABOLITE_DATA_END\n#END\n", None)
    check(study, "intensities")
    assert study.groups[:3] == ["P0", "P0", "P1"]
    assert "cut short" in files.refusal(text, None)


@pytest.mark.parametrize(
    ("pattern", "titles"),
    [("{}", "Detection Pval"), ("{}", "{}_Detection_Pval"), ("{}.AVG_Beta", "{}.Detection Pval")],
)
def test_methylation(files, pattern, titles):
    table, expected = detection(pattern, titles), BETA.T.to_numpy().copy()
    table.iloc[3, 2], expected[0, 3] = 0.2, np.nan
    check(files.read(table.to_csv(index=False)), "beta", expected)
    assert files.read(table.to_csv(index=False), None).samples == SAMPLES


def test_methylated_and_unmethylated_signals(files):
    signals = ("{} Unmethylated Signal", FRAME * 0 + 700), ("{} Methylated Signal", FRAME)
    check(files.read(wide({"ID_REF": GENES}, *signals).to_csv(index=False)), "beta", BETA.T)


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
    check(files.read(files.folder / "run"), "counts")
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
    check(files.read(odd, long=["tube", "thing", "reading"]), None)
    assert "'tube'" in files.refusal(odd, long=["tub", "thing", "reading"])
    assert "G01 in S01 two values" in files.refusal(LONG.to_csv(index=False) + "S01,G01,5\n")
    assert "G02 in S09" in files.refusal(LONG.to_csv(index=False) + "S09,G02,low\n")


@pytest.mark.parametrize("code", ["Undetermined", 999, 45, 40])
def test_ct_non_detects(files, code):
    table, expected = CT.astype(object), CT.T.to_numpy().copy()
    table.iloc[2, :2], expected[:2, 2] = code, np.nan
    check(files.read(table.to_csv()), "ct", expected)


def test_a_qpcr_export_with_replicate_wells(files):
    wells = long(["Sample Name", "Target Name", "CT"], Task="UNKNOWN")
    cycles = CT.T.to_numpy().ravel()
    wells = pd.concat([wells.assign(CT=ct) for ct in (cycles - 0.1, cycles + 0.1, "Undetermined")])
    text = "* Block Type = 96\n[Results]\n" + wells.to_csv(index=False) + ",G01,38,NTC\n"
    check(files.read(text), "ct", CT.T)


def test_tpm_by_name(files):
    check(files.read(("GSE1_FPKM.csv", FRAME.to_csv())), "tpm")
    check(files.read(FRAME.add_suffix("_TPM").to_csv()), "tpm")
    assert files.read(("log2_tpm.csv", np.log2(FRAME).to_csv())).kind is None
    assert files.read(kind="counts").kind == "counts"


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
    check(files.read(table.to_csv()), None)
    check(files.read(table.T.to_csv()), None)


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


def test_ids_after_row_numbers_and_no_ids_at_all(files):
    check(files.read(FRAME.reset_index().rename_axis("Unnamed: 0").reset_index().to_csv()), None)
    table = FRAME.T.assign(label=CLASSES, smoking=["yes", "no", *[""] * 6])
    assert files.read(table.to_csv(index=False), None).samples[0] == "row1"


def test_r_data(files):
    import rdata

    table = FRAME.set_axis(pd.Index(GENES, dtype=object))
    rdata.write_rda(files.folder / "study.RData", {"x": table, "about": SHEET.astype(object)})
    rdata.write_rds(files.folder / "x.rds", table)
    check(files.read(files.folder / "x.rds"), None)
    check(files.read(files.folder / "study.RData", files.folder / "study.RData"), None)
    assert "R data file" in files.refusal(("cut.rda", b"RDX3\nX\n"))


def test_numpress_mzml(files):
    import pynumpress

    mz = np.linspace(1000, 2000, 200)
    intensity = 100 + 50 * np.sin(mz)

    def array(content, accession, name, compression):
        terms = [("1000523", "64-bit float"), compression, (accession, name)]
        listed = "".join(f'<cvParam cvRef="MS" accession="MS:{a}" name="{n}"/>' for a, n in terms)
        binary = base64.b64encode(content).decode()
        return f"<binaryDataArray>{listed}<binary>{binary}</binary></binaryDataArray>"

    linear = ("1002312", "MS-Numpress linear prediction compression")
    slof = ("1002748", "MS-Numpress short logged float compression followed by zlib compression")
    packed = zlib.compress(bytes(pynumpress.encode_slof(intensity, 10_000.0)))
    text = (
        '<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0"><run id="r"><spectrumList>'
        '<spectrum index="0" id="scan=1" defaultArrayLength="200"><binaryDataArrayList count="2">'
        + array(bytes(pynumpress.encode_linear(mz, 1e6)), "1000514", "m/z array", linear)
        + array(packed, "1000515", "intensity array", slof)
        + "</binaryDataArrayList></spectrum></spectrumList></run></mzML>"
    )
    study = files.read(("a.mzML", text), None)
    np.testing.assert_allclose([study.mz, study.values[0]], [mz, intensity], rtol=1e-4)


@pytest.mark.parametrize(
    "network",
    [
        "G01\tG02\nG02\tG01\nG03\tG03\nG01\tX\n",
        "from,to\nG01,G02\nG01,X\n",
        "protein1 protein2 combined_score\nG01 G02 900\nG01 G05 150\nG01 X 400\n",
        "#node1\tnode2\tcoexpression\tcombined_score\nG01\tG02\t0\t0.9\nG01\tX\t0\t0.5\n",
        "#ID\tEntrez A\tOfficial Symbol Interactor A\tOfficial Symbol Interactor B\n"
        "1\t5\tG01\tG02\n2\t5\tG01\t-\n3\t5\tG01\tX\n",
        ("net.sif", "G01 pp G02 X\nG07\n"),
        pd.DataFrame({"a": ["G01", "G01"], "b": ["G02", "X"]}),
    ],
)
def test_interactions(files, network):
    assert files.read(interactions=network).interactions == [("G01", "G02"), ("G01", "X")]


def test_a_network_of_other_ids_is_refused(files):
    assert "none of the features" in files.refusal(interactions="9606.ENSP1\t9606.ENSP2\n")


def test_go_terms_hold_their_descendants_genes(files):
    obo = "format-version: 1.2\nontology: go\n" + "".join(
        f"\n[Term]\nid: GO:{term}\nname: term {term}\n{links}"
        for term, links in [
            (1, ""),
            (2, "is_a: GO:1 ! term 1\nalt_id: GO:9\n"),
            (3, "relationship: part_of GO:2\nrelationship: regulates GO:4\n"),
            (4, ""),
        ]
    )
    gaf = "DB\tP1\tG01\t\tGO:3\tPMID:1\nDB\tP2\tG02\t\tGO:9\tPMID:1\n"
    study = files.read(gene_sets=files.write("a.gaf", gaf), ontology=("go.obo", obo))
    assert study.gene_sets == {"GO:3": [0], "GO:2": [0, 1], "GO:1": [0, 1]}
    assert study.gene_set_names["GO:1"] == "term 1"
