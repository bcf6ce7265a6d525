"""What `inspect` says about a study: what was read, what was decided, and what looks wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from panelforge.core.errors import listing
from panelforge.formats import quality
from panelforge.formats.names import fold
from panelforge.formats.study import Study
from panelforge.methods.preprocess.kinds import choose_transform
from panelforge.methods.resampling.design import Design, cramers_v

_SCALES = {
    "none": "already on a log or similar scale, so no transform by default",
    "log2": "raw intensities, so log2 by default",
    "logcpm": "counts, so log-CPM by default",
}
_MOST_LINES = 40


def describe(study: Study) -> Iterator[str]:
    transform = "none" if study.spectra else choose_transform(study.values)
    scale = "spectra, so baseline removal and normalisation by default" if study.spectra else None
    low, high = np.fmin.reduce(study.values), np.fmax.reduce(study.values)
    missing = int(np.isnan(study.values).sum())
    yield f"Shape:     {len(study.samples):,} samples × {len(study.features):,} features"
    yield f"Samples:   {listing(study.samples, 4)}"
    yield f"Features:  {listing(study.features, 4)}"
    yield f"Scale:     {np.nanmin(low):.6g} to {np.nanmax(high):.6g}; {scale or _SCALES[transform]}"
    yield f"Missing:   {missing:,} values ({missing / study.values.size:.2%})"
    yield f"Constant:  {int((low == high).sum()):,} features"
    if study.groups:
        yield f"Groups:    {len(set(study.groups)):,}"
    if study.holdout:
        yield f"Holdout:   {_tally(study.holdout.labels or ())}"
    if study.gene_sets:
        yield f"Gene sets: {len(study.gene_sets):,}"
    classes = [
        f"{name}: {count:,}{' (positive)' * (name == study.positive)}"
        for name, count in sorted(Counter(study.labels or ()).items())
    ]
    yield from _section("Classes", classes or ["none, so it can be clustered or predicted"])
    columns = [f"{title}: {_tally(cells)}" for title, cells in study.sample_columns.items()]
    yield from _section("Sample columns", columns)
    yield from _section("Feature columns", list(study.feature_columns))
    yield from _section("Decisions", study.notes)
    yield from _batches(study)
    logged = transform != "none"
    faults = [*quality.scan_faults(study), *quality.outliers(study, logged=logged)]
    yield from _section("Outlying samples", faults or ["none"])
    copies = quality.duplicates(study, logged=logged)
    if len(study.samples) > quality.MOST_SAMPLES_TO_PAIR:
        copies.append("(too many samples to look for near copies)")
    yield from _section("Duplicated samples", copies or ["none"])


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}"
        yield from (f"  {line}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"  and {len(lines) - _MOST_LINES:,} more"


def _tally(cells: Sequence[str]) -> str:
    counts = Counter(cell[:45] or "(empty)" for cell in cells)
    if len(counts) > 8:
        return f"{len(set(cells)):,} values, such as {cells[0][:45]!r}"
    return ", ".join(f"{value} ({count:,})" for value, count in counts.most_common())


def _batches(study: Study) -> Iterator[str]:
    """Also for a column called batch that no option names, since that is when it is missed."""
    unnamed = (cells for title, cells in study.sample_columns.items() if fold(title) == "batch")
    batches = study.batches or next(unnamed, None)
    if batches is None or study.labels is None:
        return
    design = Design.of(study.labels, None, batches)
    counts = design.classes_by(design.batches)
    table = pd.DataFrame(counts, sorted(set(batches)), study.classes).rename_axis(columns="batch")
    guessed = counts.max(axis=1).sum() / counts.sum()
    lines = table.to_string(max_rows=30).splitlines()
    lines.append(
        f"Cramér's V {cramers_v(counts):.2f}. The batch alone gives the class of {guessed:.0%} of "
        f"samples; the largest class is {design.class_sizes.max() / len(design):.0%}."
    )
    if guessed == 1 and len(study.classes) > 1:
        lines.append("Batch and class are fully confounded: no analysis can tell them apart.")
    if study.batches is None:
        lines.append("Analyses take account of it only when it is named with --batch.")
    yield from _section("Batch against class", lines)
