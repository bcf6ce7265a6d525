"""Formats that have a specification, each written here as that specification has it."""

import base64
import shutil
import zlib
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from panelforge.core.errors import InputError
from panelforge.formats.reader import study_from
from panelforge.formats.spec import ReadOptions
from panelforge.formats.study import Study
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


def tabbed(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def gene_rows(*middle):
    return [[gene, *middle, *row] for gene, row in zip(GENES, VALUES.T, strict=True)]


GSM = [f"GSM{number}" for number in range(8)]
CLS = "8 2 1\n# tumour normal\n" + " ".join(str(int(name == "normal")) for name in CLASSES) + "\n"
GCT = tabbed(["#1.2"], [20, 8], ["Name", "Description", *SAMPLES], *gene_rows('5" probe'))
GCT13 = tabbed(
    ["#1.3"],
    [20, 8, 1, 2],
    ["id", "length", *SAMPLES],
    ["class", "na", *CLASSES],
    ["dose", -666, *range(8)],
    *gene_rows(100),
)
RES = tabbed(
    ["Description", "Accession", "\t\t".join(SAMPLES)],
    [""],
    [20],
    *(
        ["text", row[0], *(f"{x}\t{'PA'[at == 0]}" for at, x in enumerate(row[1:]))]
        for row in gene_rows()
    ),
)
SERIES = tabbed(
    ["!Series_title", '"A study"'],
    ["!Sample_title", *SAMPLES],
    ["!Sample_geo_accession", *GSM],
    [
        "!Sample_characteristics_ch1",
        *('"grade: 1"' if c == "tumour" else f'"class: {c}"' for c in CLASSES),
    ],
    ["!Sample_characteristics_ch1", *(f'"class: {c}"' if c == "tumour" else '""' for c in CLASSES)],
    ["!series_matrix_table_begin"],
    ['"ID_REF"', *GSM],
    *gene_rows(),
    ["!series_matrix_table_end"],
)
SOFT = (
    "^DATABASE = Geo\n^DATASET = GDS1\n"
    + "".join(
        f"^SUBSET = {name}\n!subset_description = {name}\n"
        + "!subset_type = class\n!subset_sample_id = "
        + ",".join(gsm for gsm, label in zip(GSM, CLASSES, strict=True) if label == name)
        + "\n"
        for name in ("tumour", "normal")
    )
    + "^DATASET = GDS1\n#ID_REF = Platform reference\n!dataset_table_begin\n"
    + tabbed(["ID_REF", "IDENTIFIER", *GSM, "Gene ID"], *([*row, 7] for row in gene_rows("SYM")))
    + "!dataset_table_end\n"
)
ARFF_HEAD = (
    "% a study\n@RELATION 'toy'\n@attribute id string\n"
    + "".join(f"@Attribute '{gene}' REAL % a gene\n" for gene in GENES)
    + "@attribute class{'tumour', normal}\n@DATA\n"
)
ARFF_ROWS = [
    [f"'{s}'", *map(str, row), c] for s, row, c in zip(SAMPLES, VALUES, CLASSES, strict=True)
]
ARFF = ARFF_HEAD + "".join(", ".join(row) + "\n" for row in ARFF_ROWS)
SPARSE_ARFF = ARFF_HEAD + "".join(
    "{" + ", ".join(f"{at} {cell}" for at, cell in enumerate(row) if cell != "tumour") + "}\n"
    for row in ARFF_ROWS
)
MAXQUANT = tabbed(
    [
        "Protein IDs",
        "Peptides",
        "Intensity S01",
        *(f"LFQ intensity {s}" for s in SAMPLES),
        "Reverse",
    ],
    *([*row, ""] for row in gene_rows(3, 99)),
    ["REV__1", *[5] * 10, "+"],
)
COUNTS = "# Program:featureCounts\n" + tabbed(
    ["Geneid", "Chr", "Start", "End", "Strand", "Length", *(f"x/{s}.bam" for s in SAMPLES)],
    *gene_rows(1, 10, 90, "+", 81),
)
WRITTEN = {
    "gct": (GCT, ("classes.cls", CLS), SAMPLES),
    "gct 1.3": (GCT13, None, SAMPLES),
    "res": (RES, ("classes.cls", CLS), SAMPLES),
    "series matrix": (SERIES, None, GSM),
    "series matrix and a sheet of titles": (SERIES, SHEET_TEXT, GSM),
    "series matrix as the sheet": (MATRIX_TEXT, SERIES, SAMPLES),
    "soft": (SOFT, None, GSM),
    "arff": (ARFF, None, SAMPLES),
    "sparse arff": (SPARSE_ARFF, None, SAMPLES),
    "maxquant": (MAXQUANT, SHEET_TEXT, SAMPLES),
    "featurecounts": (COUNTS, SHEET_TEXT, SAMPLES),
    "csv": (MATRIX_TEXT, SHEET_TEXT, SAMPLES),
}


@pytest.mark.parametrize("kind", WRITTEN)
def test_formats_give_the_same_study(files, kind):
    matrix, samples, ids = WRITTEN[kind]
    assert_is_the_study(files.read(matrix, samples), ids)
    assert_is_the_study(files.read(matrix.replace("\n", "\r\n").encode("utf-16"), samples), ids)


def test_what_the_formats_add(files):
    assert files.read(GCT).feature_columns["Description"][0] == '5" probe'
    assert files.read(RES).sample_columns["present calls (%)"][:2] == ["0.0", "100.0"]
    study = files.read(MAXQUANT.replace(str(VALUES[0, 0]), "0"))
    assert np.isnan(study.values[0, 0])
    assert noted(study, "REV__1")


def test_files_that_were_cut_short(files):
    assert "has 20 rows, but has 19" in files.refusal(GCT[: GCT.index("G20")])
    assert "cut short" in files.refusal(SERIES[: SERIES.index("G20")], None)
    empty = SERIES[: SERIES.index("G01")] + "!series_matrix_table_end\n"
    assert "supplementary" in files.refusal(empty, None)


def test_cls_codes(files):
    def classes(text, **options):
        return files.read(GCT, ("c.cls", text), **options).labels

    swapped = "8 2 1\n# normal tumour\n" + " ".join(str(int(c == "tumour")) for c in CLASSES)
    assert "--cls-codes" in files.refusal(GCT, ("c.cls", swapped))
    assert classes(swapped, cls_codes="genepattern") == CLASSES
    assert classes(swapped, cls_codes="gsea")[:2] == ["normal", "tumour"]
    assert classes("8 2 1\n#normal tumour\n" + "\t".join(CLASSES)) == CLASSES
    assert "7 labels" in files.refusal(GCT, ("c.cls", CLS.replace("8", "7")[:-3]))


def test_a_folder_of_htseq_counts(files):
    for sample in SAMPLES:
        counts = FRAME[sample] if sample == "S01" else FRAME[sample][::-1]
        files.write(
            f"counts/{sample}.txt", counts.to_csv(sep="\t", header=False) + "__ambiguous\t9\n"
        )
    assert_is_the_study(files.read(files.folder / "counts"))
    files.write("counts/S08.txt", "G01\t5\nG02\t6\n")
    assert "S08.txt" in files.refusal(files.folder / "counts")


def test_parquet(files):
    path = files.folder / "study.parquet"
    for frame in (FRAME, FRAME.reset_index(), FRAME.T):
        frame.to_parquet(path)
        assert_is_the_study(files.read(path))


@pytest.mark.filterwarnings("ignore")
def test_anndata(files):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    obs = pd.DataFrame(
        {"class": pd.Categorical(CLASSES, pd.Index(["normal", "none", "tumour"], object))}
    )
    obs.index, var = pd.Index(SAMPLES, object), pd.DataFrame(index=pd.Index(GENES, object))
    data = anndata.AnnData(csr_matrix(VALUES), obs, var, layers={"twice": 2 * VALUES})
    assert_is_the_study(study_from(data, "class"))
    anndata.settings.allow_write_nullable_strings = True
    data.write_h5ad(path := files.folder / "study.h5ad")
    assert_is_the_study(files.read(path, None))
    np.testing.assert_array_equal(files.read(path, None, layer="twice").values, 2 * VALUES)
    anndata.AnnData(VALUES, obs, var).write_h5ad(path)
    assert_is_the_study(files.read(path, None))


def test_tables_in_memory():
    by_id = pd.Series(CLASSES, SAMPLES)[::-1]
    for frame in (FRAME, FRAME.T):
        for labels in (CLASSES, np.array(CLASSES), by_id, by_id.to_dict(), SHEET[::-1]):
            assert_is_the_study(study_from(frame, labels))
    assert_is_the_study(study_from(FRAME.T.assign(dx=CLASSES), "dx"))
    assert_is_the_study(study_from(FRAME.T.astype(str), CLASSES))
    numbers = [str(at) for at in range(20)]
    assert_is_the_study(study_from(VALUES, CLASSES), numbers[:8], numbers)
    sheet = pd.DataFrame({"label": CLASSES, "patient": list("aabbccdd")})
    assert study_from(VALUES, sheet, ReadOptions(group="patient")).groups == list("aabbccdd")
    with pytest.raises(InputError, match="7 labels"):
        study_from(VALUES, CLASSES[1:])
    with pytest.raises(InputError, match="<LOD"):
        study_from(FRAME.T.replace(VALUES[1, 1], "<LOD"), CLASSES)


def test_labels_follow_a_shuffled_frame_and_leave_its_features():
    frame = pd.DataFrame(VALUES, columns=GENES).assign(relapse=[1, 1, 1, 0, 0, 0, 0, 0])
    study = study_from(frame[::-1], frame["relapse"])
    assert (study.labels, study.features) == (list("00000111"), GENES)


def spectrum(start=1000.0, step=0.7, height=1.0, stop=1200.0):
    mz = np.arange(start, stop, step).round(4)
    return mz, height * (mz - 900)


def spectrum_text(*arguments, header="M/Z,Intensity\n", separator=",", **options):
    return header + "".join(
        f"{x}{separator}{y}\n" for x, y in zip(*spectrum(*arguments, **options), strict=True)
    )


@pytest.fixture
def spectra(files):
    for at, (sample, name) in enumerate(zip(SAMPLES, CLASSES, strict=True)):
        separator = ",\t; "[at % 4]
        text = spectrum_text(1000 + at / 3, 0.7 + at / 50, at + 1, separator=separator)
        files.write(
            f"spectra/{name}/{sample}.txt", text.replace(".", ",") if separator == ";" else text
        )
    files.write("spectra/README.txt", "Made for a test")
    files.write("spectra/.DS_Store", b"\0")
    return files.folder / "spectra"


@pytest.mark.parametrize("packing", [None, "zip", "xztar"])
def test_spectra_share_one_grid(files, spectra, packing):
    path = shutil.make_archive(spectra, packing, files.folder, "spectra") if packing else spectra
    study = files.read(path, None)
    assert study.spectra
    assert dict(zip(study.samples, study.labels, strict=True)) == dict(
        zip(SAMPLES, CLASSES, strict=True)
    )
    assert 1002.3 < study.mz[0] < study.mz[-1] < 1200
    heights = [[int(sample[1:])] for sample in study.samples]
    np.testing.assert_allclose(study.values, heights * (study.mz - 900))


def test_a_spectrum_goes_on_a_models_grid(files):
    hints = {"grid": np.linspace(1010, 1190, 50), "training": False}
    for header in ("", "M/Z,Intensity\n", "# a\n# b\nmass intensity\n"):
        study = files.read(("new.csv", spectrum_text(header=header)), None, hints=hints)
        assert study.samples == ["new"]
        np.testing.assert_allclose(study.values[0], hints["grid"] - 900)
    assert "1010 to 1190 is needed" in files.refusal(spectrum_text(stop=1150), None, hints=hints)


def test_broken_spectra_are_named(files, spectra):
    for text in (
        "M/Z,Intensity\n",
        spectrum_text(stop=1020),
        spectrum_text() + "900,1\n",
        spectrum_text() + "1300,x\n",
    ):
        files.write("spectra/normal/S02.txt", text)
        assert "S02.txt" in files.refusal(spectra, None)


def test_mzml(files):
    pytest.importorskip("pyteomics")

    def array(values, accession, name):
        content = base64.b64encode(zlib.compress(values.astype("<f8").tobytes())).decode()
        terms = [("1000523", "64-bit float"), ("1000574", "zlib compression"), (accession, name)]
        listed = "".join(
            f'<cvParam cvRef="MS" accession="MS:{a}" name="{n}" value=""/>' for a, n in terms
        )
        return f"<binaryDataArray>{listed}<binary>{content}</binary></binaryDataArray>"

    mz, intensity = spectrum()
    text = (
        '<?xml version="1.0"?>\n'
        '<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0"><run id="r">'
        f'<spectrumList count="1"><spectrum index="0" id="scan=1" defaultArrayLength="{len(mz)}">'
        '<binaryDataArrayList count="2">'
        f"{array(mz, '1000514', 'm/z array')}{array(intensity, '1000515', 'intensity array')}"
        "</binaryDataArrayList></spectrum></spectrumList></run></mzML>"
    )
    for name in ("runs/a.mzML", "runs/b.mzML"):
        path = files.write(name, text)
    for source, samples in ((path, ["b"]), (path.parent, ["a", "b"])):
        study = files.read(source, None)
        assert study.samples == samples
        np.testing.assert_array_equal([study.mz, study.values[0]], [mz, intensity])
    assert "mzML" in files.refusal(("cut.mzML", text[:-99]), None)


def test_only_a_plain_grid_is_taken_for_spectra(files):
    random = np.random.default_rng(1)

    def is_spectra(ids, **options):
        frame = pd.DataFrame(random.uniform(size=(len(ids), 8)), ids, SAMPLES)
        return files.read(frame.to_csv(), **options).spectra

    grid = (np.linspace(30, 40, 300) ** 2).round(3)
    assert is_spectra(grid)
    assert is_spectra([f"X{point}" for point in grid])
    assert not is_spectra(grid, spectra=False)
    assert not is_spectra(np.arange(1000, 1300))
    assert not is_spectra(np.arange(1000.0, 1300.0))
    assert is_spectra(np.arange(1000, 1300), spectra=True)
    assert not is_spectra(np.sort(random.uniform(100, 900, 300)))


PIECES = [*"\t\n\r,; \"'#!%@{}^=-.0é\0", "NA", "1e999", "9" * 30, "S01", "class", "\n\n", ""]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 9, 90, 9000]), st.sampled_from(PIECES)),
    min_size=1,
    max_size=4,
)


def damaged(text, edits):
    for place, length, piece in edits:
        at = int(place**3 * len(text))  # the structure is near the top
        text = text[:at] + piece + text[at + length :]
    return text.encode()


@pytest.mark.parametrize("kind", [*WRITTEN, "sheet", "cls", "spectrum", "annotation", "gene sets"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=EDITS)
def test_damaged_files_give_a_study_or_a_message(files, kind, edits):
    if kind in WRITTEN:
        options = {"matrix": damaged(WRITTEN[kind][0], edits), "samples": WRITTEN[kind][1]}
    else:
        options = {
            "sheet": {"samples": damaged(SHEET_TEXT, edits)},
            "cls": {"samples": ("c.cls", damaged(CLS, edits))},
            "spectrum": {
                "matrix": damaged(spectrum_text(), edits),
                "samples": None,
                "spectra": True,
            },
            "annotation": {"annotation": damaged("id,symbol\nG01,A\nG02,B\n", edits)},
            "gene sets": {"gene_sets": ("s.gmt", damaged("set\tabout\tG01\tG02\n", edits))},
        }[kind]
    with suppress(InputError):
        study = files.read(**options)
        assert study.values.shape == (len(set(study.samples)), len(set(study.features)))
        assert study.values.size
        assert not np.isinf(study.values).any()
        header, (cells,) = study.pack()
        assert Study.unpack(header, cells.ravel()).digest == study.digest
