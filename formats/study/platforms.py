"""Cut a study and its test cohorts to the features, or the genes, that all of them measure."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.core.errors import InputError, listing
from panelforge.formats.matrix import Axis, Reading, option
from panelforge.formats.readers.sheet import open_sheet
from panelforge.formats.readers.sources import name_of, read_matrix
from panelforge.formats.study import Study
from panelforge.formats.study.annotation import find_symbols
from panelforge.formats.study.matching import match_features, match_ids, probes_by_gene

PROBE = "probe"
"""The annotation column that says which feature stands for each gene."""
_LEAST_SHARED = 10


def read_platform(source: Any, study: Study, reading: Reading) -> tuple[str, Study]:
    """A platform's features, from a list, a table or a matrix, as a study with no samples."""
    name = name_of(source, "the platform")
    quiet = replace(reading, notes=[], second=True, rma=None)
    axes: list[Axis] = []
    with suppress(InputError):  # then it is no matrix, and the table's own faults are named
        matrix = read_matrix(source, quiet)
        axes = [matrix.columns, matrix.rows]
    if not axes or (len(axes[0]) < 3 and isinstance(source, Path) and source.is_file()):
        with suppress(InputError) if axes else nullcontext():
            rows = [cells for _, cells in open_sheet(source, name, "var", quiet).rows]
            columns = list(zip(*rows, strict=False))[:50]
            table = {column[0]: list(column) for column in columns}
            axes += [Axis(list(column), table) for column in columns] + [Axis(rows[0])]
    candidates = [
        Study(np.empty((0, len(axis))), [], axis.ids, symbols=find_symbols(axis, quiet))
        for axis in axes
    ]
    return name, max(
        candidates,
        key=lambda other: (match_features(other, study.features, study.symbols).columns >= 0).sum(),
    )


def on_shared_features(
    study: Study, others: Sequence[tuple[str, Study]], reading: Reading
) -> tuple[Study, list[Study]]:
    """All on the same features, in the study's order. Each of `others` comes with its name."""
    matches = [match_ids(other, study.features) for _, other in others]
    own, names, unit = np.arange(len(study.features)), list(study.features), "features"
    if any((match.columns < 0).mean() > 0.5 for match in matches):
        probes = probes_by_gene(study)
        if study.symbols is not None:
            probes = {gene: at for gene, at in probes.items() if study.symbols[at[0]]} or probes
        genes = sorted(probes, key=lambda gene: probes[gene][0])
        best = np.array([probes[gene][0] for gene in genes])
        wanted = [study.features[at] for at in best]
        by_gene = [match_features(other, wanted, genes) for _, other in others]
        if any(
            (genic.columns >= 0).sum() > 2 * (plain.columns >= 0).sum()
            for genic, plain in zip(by_gene, matches, strict=True)
        ):
            matches, own, names, unit = by_gene, best, genes, "genes"
            reading.note(
                f"The feature ids differ between platforms, so {len(study.features):,} features "
                f"were collapsed to {len(genes):,} genes, each by its probe with most signal. "
                f"The annotation column {PROBE!r} says which."
            )
    shared = np.ones(len(own), dtype=bool)
    least = min(_LEAST_SHARED, (len(own) + 1) // 2)
    for (place, other), match in zip(others, matches, strict=True):
        shared &= match.columns >= 0
        # A list of ids is short because its author wants it so.
        if shared.sum() < (least if len(other.samples) else 1):
            raise InputError(
                f"{place} ({listing(other.features[:3])}) leaves only {shared.sum()} of the "
                f"study's {len(own):,} {unit} ({listing(names[:3])}). Where platforms name "
                f"features differently, give their gene symbols in {option('annotation')} "
                f"and {option('holdout_annotation')}."
            )
        for text in match.notes:
            reading.note(f"{place}: {text}")
        if lacking := [names[at] for at in np.flatnonzero(match.columns < 0)]:
            reading.note(
                f"{place} measures {len(own) - len(lacking):,} of the study's {len(own):,} {unit}. "
                f"Set aside the {len(lacking):,} that it lacks: {listing(lacking)}."
            )
        if extra := len(other.features) - len(set(match.columns.tolist()) - {-1}):
            reading.note(f"Set aside {extra:,} features that only {place} has.")
    kept = np.flatnonzero(shared)
    # A probe for two genes counts once, on any platform.
    for columns in (own, *(match.columns for match in matches)):
        kept = kept[np.sort(np.unique(columns[kept], return_index=True)[1])]
    features = [names[at] for at in kept]
    as_genes = unit == "genes"
    study = _take_features(study, own[kept], features, as_genes)
    cohorts = [
        _take_features(replace(other, feature_columns={}), match.columns[kept], features, as_genes)
        for (_, other), match in zip(others, matches, strict=True)
    ]
    return study, [replace(cohort, symbols=study.symbols) for cohort in cohorts]


def _take_features(
    study: Study, columns: NDArray[np.intp], names: list[str], as_genes: bool
) -> Study:
    def take(cells: Sequence[str]) -> list[str]:
        return [cells[at] for at in columns.tolist()]

    details = {title: take(cells) for title, cells in study.feature_columns.items()}
    if as_genes:
        details[PROBE] = take(study.features)
    whole = np.array_equal(columns, np.arange(len(study.features)))
    return replace(
        study,
        values=study.values if whole else np.take(study.values, columns, axis=1),
        features=names,
        feature_columns=details,
        symbols=names if as_genes else study.symbols and take(study.symbols),
    )
