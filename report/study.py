"""What the report says of the data, whichever analyses ran."""

from panelforge.core.results import JobResults
from panelforge.core.shards import Document
from panelforge.report.blocks import Listing
from panelforge.report.wording import counted, percent, series

# Cramér's V from which an association is commonly called more than weak.
_CONFOUNDED = 0.3
_MOST_ROWS, _MOST_LISTED_CLASSES = 60, 6
_TRANSFORMS = {
    "log2": "log2-transformed",
    "logcpm": "converted to log2(1 + counts per million)",
}


def subject(study: Document) -> str:
    classes = study["classes"]
    parts = [counted(study["samples"], "sample"), _features(study)]
    if len(classes) > 1:
        parts.append(" against ".join(classes) if len(classes) == 2 else f"{len(classes)} classes")
    return " · ".join(parts)


def _features(study: Document) -> str:
    return counted(study["features"], "m/z point" if study["spectra"] else "feature")


def warnings(study: Document, analyses: list[str]) -> list[str]:
    """The analyses' warnings, after one of confounding unless they speak of it themselves."""
    return list(dict.fromkeys(_confounding(study, analyses) + analyses))


def _confounding(study: Document, said: list[str]) -> list[str]:
    batches = study["batches"]
    if not batches or batches["cramers_v"] < _CONFOUNDED or any("batch" in line for line in said):
        return []
    majority = max(study["classes"].values()) / study["samples"]
    return [
        f"Class and batch go together (Cramér’s V {batches['cramers_v']:.2f}): the batch alone "
        f"gives the class of {percent(batches['accuracy_from_batch'])} of the samples, against "
        f"{percent(majority)} for the largest class. Part of any signal may come from the batch."
    ]


def methods(results: JobResults) -> str:
    """The opening of the methods: the data and their preprocessing."""
    study, spec = results.study, results.spec["preprocess"]
    classes = study["classes"]
    sizes = series(f"{count:,} {name}" for name, count in classes.items())
    if len(classes) > _MOST_LISTED_CLASSES:
        sizes = f"{len(classes)} classes of {min(classes.values())} to {max(classes.values())}"
    lines = [
        f"The study held {counted(study['samples'], 'sample')}{f' ({sizes})' if sizes else ''} "
        f"and {_features(study)}."
    ]
    if study["holdout_samples"]:
        lines.append(f"A second cohort held {counted(study['holdout_samples'], 'sample')}.")
    if study["positive"] is not None:
        lines.append(f"The positive class was {study['positive']}.")
    if study["groups"]:
        lines.append(f"Samples formed {study['groups']:,} groups, which no split divided.")
    if study["batches"]:
        count = counted(len(study["batches"]["batches"]), "batch", "batches")
        lines.append(f"They were measured in {count}; labels were shuffled only within a batch.")
    lines.append(_per_sample(spec))
    if learnt := _learnt(
        spec, study, scaled=bool({"validate", "search", "cluster"} & set(results.spec))
    ):
        lines.append(f"Preprocessing then {learnt}.")
        if {"validate", "search"} & set(results.spec):
            lines.append("Wherever samples were held out, it was learnt from the others alone.")
    return " ".join(lines)


def _per_sample(spec: Document) -> str:
    steps = [
        spec["baseline"] and "corrected for the baseline",
        spec["normalize"] and "scaled to equal ion current",
        spec["floor"] is not None and f"raised to a floor of {spec['floor']:,g}",
        spec["ceiling"] is not None and f"capped at {spec['ceiling']:,g}",
        _TRANSFORMS.get(spec["transform"]),
    ]
    return f"Values were {series(filter(None, steps)) or 'used on the scale given'}."


def _learnt(spec: Document, study: Document, *, scaled: bool) -> str:
    """Marker tests neither impute nor standardise, so alone they are not `scaled`."""
    limits = [
        spec["min_fold"] is not None and f"{spec['min_fold']:,g}-fold",
        spec["min_range"] is not None and f"by {spec['min_range']:,g} units",
    ]
    steps = [
        spec["peaks"] and "kept the peaks of the mean spectrum",
        any(limits) and f"kept features that varied at least {series(filter(None, limits))}",
        spec["top_variance"] and f"kept the {spec['top_variance']:,} features of highest variance",
        scaled
        and study["missing_values"]
        and f"filled {counted(study['missing_values'], 'missing value')} with the feature’s "
        f"{spec['impute']} (except in marker tests, which skip them)",
        scaled and spec["standardize"] and "standardised each feature",
    ]
    return series(filter(None, steps))


def listings(study: Document) -> list[Listing]:
    flow = [[step[:1].upper() + step[1:], f"{count:,}"] for step, count in study["flow"]]
    flow = flow or [["Analysed", f"{study['samples']:,}"]]
    flaws = (
        f"The matrix has {counted(study['missing_values'], 'missing value')} and "
        f"{counted(study['constant_features'], 'constant feature')}."
    )
    found = [Listing("Flow of samples", flaws, ["Step", ">Samples"], flow)]
    if study["classes"]:
        rows = [[name, f"{count:,}"] for name, count in study["classes"].items()]
        found.append(Listing("Classes", "", ["Class", ">Samples"], rows[:_MOST_ROWS]))
    if batches := study["batches"]:
        pairs = list(zip(batches["batches"], batches["counts"], strict=True))
        rows = [[name, *map(str, counts)] for name, counts in pairs[:_MOST_ROWS]]
        cut = f"The first {_MOST_ROWS} of {len(pairs):,} batches." if len(rows) < len(pairs) else ""
        headings = ["Batch", *(f">{name}" for name in batches["classes"])]
        found.append(Listing("Classes by batch", cut, headings, rows))
    return found
