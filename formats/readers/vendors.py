"""How instruments and pipelines lay out their tables. The first entry that fits is used.

Titles are patterns over folded headers: lower case, with one space for any punctuation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from panelforge.formats.spec import Kind


@dataclass(frozen=True, kw_only=True)
class Vendor:
    maker: str
    kind: Kind | None
    controls: Mapping[str, str] = field(default_factory=dict)
    """By title, the cells that mark a row as a control, a decoy or a contaminant."""
    missing: tuple[str, ...] = ()
    """Words for a missing value, beyond the usual ones."""
    zero_is_missing: bool = False


@dataclass(frozen=True, kw_only=True)
class Wide(Vendor):
    """A row per feature."""

    signs: tuple[str, ...]
    """Titles that are all in the header."""
    ids: tuple[str, ...] = ()
    """Titles, best first; a later one fills an earlier one's blanks. Default: the first column."""
    values: tuple[str, ...] = ()
    """Headers as written, best first, with the sample's name as a group; a space is any of ` ._`.
    With no group, the file is one sample. Default: the numbers that are not annotation."""
    annotation: str = ""
    """Titles of the columns that describe features."""
    detection: str = ""
    """Titles of detection p-values, one for each sample."""
    unmethylated: str = ""
    """Headers like `values`, which are then the methylated signals."""
    class_counts: bool = False
    """The first columns of numbers count each class's samples."""


@dataclass(frozen=True, kw_only=True)
class Long(Vendor):
    """A row per sample and feature. Each of the three is the first of its titles that is there."""

    sample: tuple[str, ...]
    feature: tuple[str, ...]
    value: tuple[str, ...]
    name: str = ""
    """The title that names features, where `feature` is only a code."""
    details: str = ".*"
    """Titles that may describe a sample or a feature."""
    levels: Mapping[str, float] = field(default_factory=dict)
    """By title, the largest q-value of a row that counts."""


_FALSE_PROTEIN = r"(?i:(rev|decoy|con|cont|contam|crap)[_-].*)"
_FRAGPIPE = r"protein|entry name|gene|gene names|description|protein description|protein length"
_MAXQUANT = (
    "LFQ intensity (.+)",
    "Reporter intensity corrected (.+)",
    "Intensity (.+)",
    "iBAQ (?!peptides$)(.+)",
)
_MAXQUANT_FLAGS = {"only identified by site|reverse|decoy|(potential )?contaminant": r"\+"}
_DETECTION = r"(.* )?(detection( ?p ?(val(ue)?s?)?)?|det ?p ?(val(ue)?)?)( \d+)?"
_PROBES = ("id ref", "target ?id", "ilmn ?id", "probe ?id", "cpg", "name")
_ILLUMINA = r"index|symbol|ucsc .*|chr|mapinfo|probeid [ab]|probe id|search key|ilmn gene"
_GENE = "(ensembl )?(gene|transcript|tracking|feature)s? ?(id|name|symbol)?|symbol"
_NANOSTRING_CONTROLS = "(?i:positive|negative|binding|purification|ligation|spikein).*"

OLINK_CONTROL_SAMPLE = (
    r"CONTROL_SAMPLE.*|(NEG(ATIVE)?|PLATE|SAMPLE)_(CTRL|CONTROL).*|IPC[ _-]?\d*|Negative Control.*"
)
OLINK_CONTROL_ASSAY = (
    r"(?i:(inc(ubation)?|det(ection)?|ext(ension)?|amp(lification)?) (ctrl|control).*)"
)
OLINK_MISSING = ("No Data", "No data")

WIDE = (
    Wide(
        maker="MaxQuant",
        kind="intensities",
        signs=("(majority )?protein ids",),
        ids=("protein ids", "majority protein ids"),
        values=_MAXQUANT,
        annotation="protein names|gene names",
        controls=_MAXQUANT_FLAGS,
        zero_is_missing=True,
    ),
    Wide(
        maker="MaxQuant",
        kind="intensities",
        signs=("sequence", "leading razor protein"),
        ids=("sequence",),
        values=_MAXQUANT,
        annotation="leading razor protein|protein names|gene names",
        controls=_MAXQUANT_FLAGS,
        zero_is_missing=True,
    ),
    Wide(
        maker="FragPipe",
        kind="intensities",
        signs=("protein( id)?",),
        ids=("modified sequence", "peptide sequence", "protein id", "protein"),
        values=(
            "(.+) Max ?LFQ (?:Razor )?Intensity",
            "(.+) Razor Intensity",
            "(.+)(?<!Unique)(?<!Total) Intensity",
        ),
        annotation=_FRAGPIPE,
        controls={"protein": _FALSE_PROTEIN},
        zero_is_missing=True,
    ),
    Wide(
        maker="FragPipe",
        kind="counts",
        signs=("protein( id)?",),
        ids=("peptide sequence", "protein id", "protein"),
        values=("(?!Combined)(.+)(?<!Unique)(?<!Total) Spectral Count",),
        annotation=_FRAGPIPE,
        controls={"protein": _FALSE_PROTEIN},
    ),
    Wide(
        maker="TMT-Integrator",
        kind="intensities",
        signs=("index", "referenceintensity"),
        ids=("index",),
        annotation="numberpsm|gene|protein ?(id)?|maxpepprob|referenceintensity|spectrum number",
    ),
    Wide(
        maker="DIA-NN",
        kind="intensities",
        signs=("protein group|genes", "protein group|n sequences", "protein (ids|names)|genes"),
        ids=("precursor id", "protein group", "genes"),
        annotation="protein (ids|names)|first protein description|n (proteotypic )?sequences"
        "|proteotypic|(stripped|modified) sequence|precursor charge",
        controls={"protein group": _FALSE_PROTEIN},
        zero_is_missing=True,
    ),
    Wide(
        maker="Spectronaut",
        kind="intensities",
        signs=("pg (protein ?groups|protein ?accessions|genes)",),
        ids=("pg protein ?groups", "pg protein ?accessions", "pg genes"),
        values=(
            r"(?:\[\d+\] |X\.\d+\.\.)?(.+) PG Quantity",
            r"(?:\[\d+\] |X\.\d+\.\.)?(.+) PG (?:MS2|Log2)Quantity",
        ),
        annotation="pg protein ?(names|descriptions)",
        controls={"pg protein ?groups": _FALSE_PROTEIN},
        missing=("Filtered",),
        zero_is_missing=True,
    ),
    Wide(
        maker="MZmine",
        kind="intensities",
        signs=("row (id|m z)|id",),
        ids=("row id", "id", "row m z"),
        values=(
            "(.+?)(?: filtered)? Peak area",
            "datafile[:.](.+)[:.]area",
            "(.+?)(?: filtered)? Peak height",
            "datafile[:.](.+)[:.]height",
        ),
        annotation="row retention time|row identity.*|mz|rt|.*compound name",
        zero_is_missing=True,
    ),
    Wide(
        maker="XCMS",
        kind="intensities",
        signs=("mz(med)?", "rt(med)?", "mzmin|npeaks"),
        ids=("name", "feature ?(id)?", "row names", "id", "", "mz(med)?"),
        annotation="(mz|rt)(med|min|max)?|npeaks|ms level|peakidx|isotopes|adduct|pcgroup|fold"
        "|tstat|[pq]value|anova|metlin|log2fold|updown|maxint|featureidx|(mean|sd)[12]",
        class_counts=True,
        zero_is_missing=True,
    ),
    Wide(
        maker="MetaboLights",
        kind="intensities",
        signs=("database identifier", "metabolite identification"),
        ids=("metabolite identification", "database identifier", "mass to charge"),
        annotation="chemical (formula|shift)|smiles|inchi|fragmentation|modifications|charge"
        "|retention time|taxid|species|database( version)?|reliability|uri|multiplicity"
        "|search engine( score)?|smallmolecule abundance .*",
        zero_is_missing=True,
    ),
    Wide(
        maker="Illumina",
        kind="beta",
        signs=(".+ unmethylated signal",),
        ids=_PROBES,
        values=("(.+) Methylated Signal",),
        unmethylated="(.+) Unmethylated Signal",
        detection=_DETECTION,
    ),
    Wide(
        maker="Illumina",
        kind="beta",
        signs=(f"{_DETECTION}|.+ avg beta",),
        ids=_PROBES,
        values=("(.+?) (?:AVG )?Beta(?: values?)?", "AVG Beta (.+)"),
        annotation=_ILLUMINA,
        detection=_DETECTION,
    ),
    Wide(
        maker="Illumina",
        kind="intensities",
        signs=(".*avg signal.*",),
        ids=_PROBES,
        values=("(.+) AVG Signal", "AVG Signal[-._](.+)"),
        annotation=_ILLUMINA,
    ),
    Wide(
        maker="Illumina",
        kind="beta",
        signs=(r"(.* )?(detection ?p ?(val(ue)?s?)?|det ?p ?(val(ue)?)?)( \d+)?",),
        ids=_PROBES,
        annotation=_ILLUMINA,
        detection=_DETECTION,
    ),
    Wide(
        maker="NanoString",
        kind="counts",
        signs=("codeclass", "name", "count"),
        ids=("name",),
        values=("Count",),
        annotation="accession",
        controls={"codeclass": _NANOSTRING_CONTROLS},
    ),
    Wide(
        maker="nSolver",
        kind=None,  # raw or normalised, as the values show
        signs=("code ?class|class name", "(probe |gene )?name", "accession( .*)?"),
        ids=("(probe |gene )?name",),
        annotation="accession.*|annotation|ns probe id|analyte type|target sequence|.*threshold"
        "|(avg|min|max|stdev of) count|cv|positive flag|species name",
        controls={"code ?class|class name": _NANOSTRING_CONTROLS},
    ),
    Wide(
        maker="STAR",
        kind="counts",
        signs=("gene id", "unstranded"),
        values=("unstranded",),
        annotation="gene (name|type)",
    ),
    Wide(maker="salmon", kind="counts", signs=("name", "numreads"), values=("NumReads",)),
    Wide(
        maker="kallisto", kind="counts", signs=("target id", "est counts"), values=("est counts",)
    ),
    Wide(maker="RSEM", kind="counts", signs=("expected count",), values=("expected count",)),
    Wide(
        maker="RNA-seq",
        kind="counts",
        signs=(_GENE, ".+ (tpm|[fr]pkm)|(tpm|[fr]pkm) .+"),
        values=("(.+?) (?:read |raw |expected )?counts?", "(?:read |raw )?counts? (.+)"),
        annotation=_GENE,
    ),
    Wide(
        maker="RNA-seq",
        kind="tpm",
        signs=(_GENE,),
        values=("(.+) TPM", "TPM (.+)", "(.+) [FR]PKM", "[FR]PKM (.+)"),
        annotation=_GENE,
    ),
)

LONG = (
    Long(
        maker="Olink",
        kind="logged",
        sample=("sample ?id",),
        feature=("olink ?id", "assay"),
        value=("npx",),
        name="assay",
        details="(?!count$|.*npx$|.*lod$|index$).*",
        controls={
            "sample ?type": "(?i:.*control.*)",
            "sample ?id": OLINK_CONTROL_SAMPLE,
            "assay ?type": "(?i:.*ctrl.*)",
            "assay": OLINK_CONTROL_ASSAY,
        },
        missing=OLINK_MISSING,
    ),
    Long(
        maker="DIA-NN",
        kind="intensities",
        sample=("run", "file name"),
        feature=("protein group",),
        value=("pg maxlfq", "pg normalised", "pg quantity"),
        details="genes|protein names|first protein description",
        levels={"q value": 0.01, "global (pg )?q value": 0.01, "pg q value": 0.05},
        controls={"decoy": "1", "protein group": _FALSE_PROTEIN},
        zero_is_missing=True,
    ),
    Long(
        maker="Spectronaut",
        kind="intensities",
        sample=("r file ?name", "r raw file name", "r label"),
        feature=("pg protein ?groups", "pg protein ?accessions", "pg genes"),
        value=("pg quantity", "pg ms2quantity"),
        details="r condition|pg (genes|protein ?(names|descriptions))",
        levels={"pg qvalue": 0.01},
        controls={"eg isdecoy": "(?i:true)", "pg protein ?groups": _FALSE_PROTEIN},
        missing=("Filtered",),
        zero_is_missing=True,
    ),
    Long(
        maker="qPCR",
        kind="ct",
        sample=("sample( name| id)?",),
        feature=("(target|detector|assay|gene)( name)?",),
        value=("c[tqp\u0442]( value)?", "crt"),
        details="(?!well|c[tq\u0442] |reporter|quencher|fluor|task|content|omit).*",
        controls={
            "task|content": "(?i:ntc|nrt|std|standard|neg|pos).*",
            "sample( name| id)?": "(?i:ntc|h2o|water)|",
            "omit": "(?i:true)",
        },
    ),
)

ANY_LONG = Long(
    maker="long",
    kind=None,
    sample=("(sample|specimen) ?(id|name)?", "(run|file) ?(name)?", "(patient|subject) ?(id)?"),
    feature=(
        "(gene|feature|probe|protein|metabolite|compound|analyte|assay|marker|peptide|transcript"
        "|mirna|cpg) ?(id|name|symbol|group)?|symbol|variable",
    ),
    value=(
        "value|expr(ession)?|abundance|intensity|(peak )?area|counts?|tpm|[fr]pkm|beta|quantity"
        "|conc(entration)?|level|signal|measurement",
    ),
)

SAMPLE_FILES = (
    r"(.*?)[._]?quant\.genes\.sf",
    r"(.*?)[._]?quant\.sf",
    r"(.*?)[._]?abundance\.tsv",
    r"(.*?)[._]?ReadsPerGene\.out\.tab",
    r"(.*?)[._]?genes\.results",
    r"(.*?)\.rna_seq\.\w*star_gene_counts\.tsv",
    r"(.*)\.rcc",
    r"(.*)\.cel",
)
"""Names of the files that hold a sample's values, among the others that a pipeline leaves."""
