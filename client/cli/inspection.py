"""What `inspect` says about a study: what was read, what was decided, and what looks wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from panelforge.core.errors import listing
from panelforge.formats import quality
from panelforge.formats.study import Study
from panelforge.methods.preprocess.kinds import TRANSFORMS
from panelforge.methods.resampling.design import Design, cramers_v
from panelforge.tasks.context import kind_of

_SCALES = {
    "logged": "already on a log or similar scale, so no transform by default",
    "intensities": "raw intensities, so log2 by default",
    "counts": "counts, so a filter, TMM and log-CPM by default",
    "tpm": "TPM or FPKM, so log2(x + 1) by default",
    "ct": "Ct values, which are logarithms already",
    "beta": "beta values, which stay as they are",
}
_MOST_LINES = 40


def describe(study: Study) -> Iterator[str]:
    kind = kind_of(study)
    transform = TRANSFORMS[kind]
    scale = "spectra, so baseline removal and normalisation by default" if study.spectra else None
    low, high = np.fmin.reduce(study.values), np.fmax.reduce(study.values)
    missing = int(np.isnan(study.values).sum())
    yield f"Shape:     {len(study.samples):,} samples × {len(study.features):,} features"
    yield f"Samples:   {listing(study.samples, 4)}"
    yield f"Features:  {listing(study.features, 4)}"
    yield f"Scale:     {np.nanmin(low):.6g} to {np.nanmax(high):.6g}; {scale or _SCALES[kind]}"
    yield f"Missing:   {missing:,} values ({missing / study.values.size:.2%})"
    yield f"Constant:  {int((low == high).sum()):,} features"
    if study.groups:
        yield f"Groups:    {len(set(study.groups)):,}"
    for name, cohort in study.cohorts.items():
        classes_of = f"; {_value_counts(cohort.labels)}" if cohort.labels else ""
        yield f"Holdout:   {name}, {len(cohort.samples):,} samples{classes_of}"
    if study.gene_sets:
        yield f"Gene sets: {len(study.gene_sets):,}"
    classes = [
        f"{name}: {count:,}{' (positive)' * (name == study.positive)}"
        for name, count in sorted(Counter(study.labels or ()).items())
    ]
    if study.times is not None and study.events is not None:
        span = f"{min(study.times):g} to {max(study.times):g}, median {np.median(study.times):g}"
        events = f"{sum(study.events):,} events, {len(study.events) - sum(study.events):,} censored"
        yield from _section("Time to an event", [events, f"Follow-up: {span}"])
    elif study.responses is not None:
        values = np.array(study.responses)
        span = (
            f"{values.min():g} to {values.max():g}, mean {values.mean():.4g}, SD {values.std():.4g}"
        )
        yield from _section("Measured outcome", [span])
    else:
        yield from _section("Classes", classes or ["none, so it can be clustered or predicted"])
    yield from _section(
        "Covariates", [f"{name}: {_value_counts(own)}" for name, own in study.covariates.items()]
    )
    columns = [f"{title}: {_value_counts(cells)}" for title, cells in study.sample_columns.items()]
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


def _value_counts(cells: Sequence[str]) -> str:
    counts = Counter(cell[:45] or "(empty)" for cell in cells)
    if len(counts) > 8:
        return f"{len(set(cells)):,} values, such as {cells[0][:45]!r}"
    return ", ".join(f"{value} ({count:,})" for value, count in counts.most_common())


def _batches(study: Study) -> Iterator[str]:
    batches = study.batches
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
    yield from _section("Batch against class", lines)
