"""What the names in users' tables usually mean."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pandas as pd

from panelforge.core.errors import InputError, suggestion


def clean(cell: str) -> str:
    """Without stray spaces, and with accents stored one way."""
    return unicodedata.normalize("NFC", cell.strip())


def as_text(values: Any) -> list[str]:
    """Missing values are blank, and 1.0 is `1`: a gap makes floats of a column of codes."""

    def text(value: Any) -> str:
        if isinstance(value, str):
            return clean(value.replace("\0", ""))
        if isinstance(value, tuple):
            return " ".join(map(text, value))
        if pd.isna(value) is True:
            return ""
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return [text(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]


def fold(name: str) -> str:
    """Without letter case and punctuation, for comparing headers."""
    if name.isascii() and name.isalnum():
        return name.lower()
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def titled(titles: Sequence[str], pattern: str) -> list[int]:
    """The positions of the folded titles that fit a pattern."""
    fits = re.compile(pattern).fullmatch
    return [at for at, title in enumerate(titles) if fits(title)]


def spelling(name: str) -> str:
    """Equal for cells that differ only as typing or a spreadsheet makes them."""
    folded = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"^(\d+)\.0$", r"\1", folded).rstrip(". ")


_UNKNOWN = re.compile(
    r"|NA|na|[.?]|'?--+|(?i:#?n/a|n\.a\.?|<na>|nan|null|\[(discrepancy|pending|completed)\]"
    r"|\[?(unknown|unk|missing|unavailable|unspecified|no[ _]data|not[ _]?(available|applicable"
    r"|reported|evaluated|known|recorded|specified|provided|collected|assessed|determined|done"
    r"|allowed to collect))\]?)"
)


def is_unknown(cell: str) -> bool:
    """Whether a cell of a sheet says that it has no value."""
    return _UNKNOWN.fullmatch(cell) is not None


SEVERAL = " /// "
"""Between the genes of a probe that measures more than one."""


def unversioned(name: str) -> str:
    if not name.startswith("ENS"):
        return name
    return re.sub(r"^(ENS[A-Z]*\d+)\.\d+(?=$|_PAR_Y$)", r"\1", name)


def as_written(name: str) -> str:
    """A feature's id without what `distinct` added."""
    return re.sub(r"#\d+$", "", name) if "#" in name else name


PATIENT_TITLE = re.compile(
    r"(bcr )?(patient|donor|subject|participant|individual|animal|mouse)"
    r" ?(id|identifier|no|nr|num|number|code|barcode|name)?|u?subjid|pat ?id|pt ?id|case ?id"
)
BATCH_TITLE = re.compile(
    r"((seq|sequencing|processing|extraction|library|array|assay|ms|run|sample) ?)?(batch|plate)"
    r" ?(id|no|nr|num|number|name)?"
)
SAMPLE_TITLE = re.compile(
    r"(sample|patient|subject|specimen|individual|array|cell line|barcode|run)s? ?(id|name|no)?"
)
FEATURE_TITLE = re.compile(
    r"(gene|feature|probe|probe ?set|protein|transcript|metabolite|compound|mirna|peptide|marker"
    r"|entrez ?(gene)?|ensembl ?(gene)?)s? ?(id|name|symbol)?s?|id ref|symbol|m ?z|mass"
)
_OTHER_TITLE = re.compile(
    r"(.* )?ids?|names?|row ?names?|index|accession|identifier|unnamed 0( \d)?"
)
LABEL_TITLE = re.compile(r"(class|label)(es|s)?|class labels?")
NUISANCE_TITLE = re.compile(
    r"(batch|plate|sex|gender|age|split|set|fold|replicate|rep|patient|subject|individual|donor"
    r"|date|site|centre|center|lane|run|run order|file|remarks?|comments?|notes?)( id)?"
    r"|.*(qc|quality).*|(plate|slide|scanner|well|cartridge|panel|subarray) ?(id|position)?( \d+)?"
    r"|plate ?run ?date|row ?check|index"
)
# Numbers that describe a sample or a feature. None of these names is a gene's symbol.
_DESCRIPTIVE = re.compile(
    r"chr|chrom|chromosome|start|end|stop|strand|position|(gene |effective |transcript )?length"
    r"|gc content|description|gweight|eweight|retention time|(grand )?total|sum|mean|average"
    r"|median|base ?mean|p ?value|padj|fdr|log2? ?(fc|fold ?change)"
    r"|age|sex|gender|batch|plate|split|fold|replicate|run order|group|condition|diagnosis|outcome"
    r"|phenotype|status|response|subtype|target|y|event|stage|grade"
    r"|(survival |os |pfs |follow up )?time( days| months| years)?"
)
_NO_MEASUREMENT = re.compile(
    "|".join(
        title.pattern
        for title in (
            _DESCRIPTIVE,
            LABEL_TITLE,
            SAMPLE_TITLE,
            FEATURE_TITLE,
            _OTHER_TITLE,
            PATIENT_TITLE,
            BATCH_TITLE,
        )
    )
)


def is_id_title(name: str) -> bool:
    folded = fold(name)
    return any(title.fullmatch(folded) for title in (SAMPLE_TITLE, FEATURE_TITLE, _OTHER_TITLE))


def is_descriptive(name: str) -> bool:
    """Whether a column with this header is no measurement, even if it holds numbers."""
    if name.endswith("IDS") and re.fullmatch(r"(.*[^\w ])?IDS", name):  # iduronate 2-sulfatase
        return False
    folded = fold(name)
    if folded[-1:].isdigit():  # as most ids do, in headers that may have a million
        return folded.startswith("unnamed 0")
    return _NO_MEASUREMENT.fullmatch(folded) is not None


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def distinct(names: Iterable[str], blank: str = "unnamed") -> list[str]:
    """The same names, with `#2`, `#3` and so on after each repeat."""
    names = [name or blank for name in names]
    taken, seen = set(names), Counter[str]()
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}#{seen[name]}" in taken:
                seen[name] += 1
            names[position] = f"{name}#{seen[name]}"
            taken.add(names[position])
    return names


def has_column(wanted: str, columns: Iterable[str]) -> bool:
    return fold(wanted) in map(fold, columns)


def find_column(wanted: str, columns: Collection[str], setting: str, place: str) -> str:
    """The column that a setting names, whatever its letter case and spacing."""
    if wanted in columns and f"{wanted}#2" not in columns:
        return wanted
    found = [name for name in columns if fold(name) == fold(wanted) or name == f"{wanted}#2"]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{setting}: {place} has several columns called {wanted!r}. Rename one.")
    hint = suggestion(wanted, columns) if columns else "It has no columns of text at all."
    raise InputError(f"{setting}: {place} has no column {wanted!r}. {hint}")


def file_stem(name: str) -> str:
    """A file's name without its type and compression."""
    return re.sub(r"(\.[A-Za-z]\w{1,5})?(\.(gz|bz2|xz|zst))?$", "", name, count=1) or name
