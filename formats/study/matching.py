"""Find one platform's features on another. Nothing here reads a label."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from panelforge.core.errors import listing
from panelforge.formats.names import SEVERAL, as_written, unversioned
from panelforge.formats.study import Study

_SYMBOL_AND_ENTREZ = re.compile(r"^(\w[^|]*)\|\d+$")


@dataclass(frozen=True)
class Match:
    columns: NDArray[np.intp]
    """The study's column for each wanted feature, or -1 where it has none."""
    notes: list[str]


def match_features(
    study: Study, wanted: Sequence[str], symbols: Sequence[str] | None = None
) -> Match:
    """Match by id, then by Ensembl id without its version, then by gene symbol.

    `symbols` are the wanted features' own. On either side, an id stands in for a missing symbol.
    """
    match = match_ids(study, wanted)
    columns, notes = match.columns, match.notes
    absent = np.flatnonzero(columns < 0).tolist()
    if not absent:
        return match
    probes = probes_by_gene(study)
    pairs, chosen = [], 0
    for at in absent:
        symbol = symbols[at] if symbols is not None else ""
        # Without a symbol, TP53#2 is a second measurement that the one TP53 does not replace.
        genes = genes_of(wanted[at], symbol) if symbol else [wanted[at]]
        if found := next((probes[gene] for gene in genes if gene in probes), None):
            columns[at] = found[0]
            chosen += len(found) > 1
            pairs.append(f"{wanted[at]} to {study.features[found[0]]}")
    if pairs:
        notes.append(f"Matched {len(pairs):,} features by gene symbol: {listing(pairs, 5)}.")
    if chosen:
        notes.append(f"For {chosen:,} genes with several probes, took the one with most signal.")
    return Match(columns, notes)


def match_ids(study: Study, wanted: Sequence[str]) -> Match:
    """Match by id alone. Versions are dropped only where that leaves one id on each side."""
    position = {name: at for at, name in enumerate(study.features)}
    columns = np.array([position.get(name, -1) for name in wanted], dtype=np.intp)
    absent = np.flatnonzero(columns < 0).tolist()
    if not absent:
        return Match(columns, [])
    ours, theirs = _by_stable_id(wanted), _by_stable_id(study.features)
    pairs = []
    for at in absent:
        stable = unversioned(wanted[at])
        if len(ours[stable]) == len(theirs[stable]) == 1:
            columns[at] = theirs[stable][0]
            pairs.append(f"{wanted[at]} to {study.features[columns[at]]}")
    note = f"Matched {len(pairs):,} Ensembl ids without their versions, one to one: "
    return Match(columns, [f"{note}{listing(pairs, 2)}."] if pairs else [])


def _by_stable_id(names: Sequence[str]) -> defaultdict[str, list[int]]:
    positions = defaultdict(list)
    for at, name in enumerate(names):
        positions[unversioned(name)].append(at)
    return positions


def genes_of(feature: str, symbol: str) -> list[str]:
    if symbol:
        return symbol.split(SEVERAL)
    return _SYMBOL_AND_ENTREZ.sub(r"\1", as_written(feature)).split(SEVERAL)


def probes_by_gene(study: Study) -> dict[str, list[int]]:
    """Each gene's columns, best first: those for it alone, with fewest gaps, with most signal.

    The highest mean is the rule that agreed best between studies in Miller et al. 2011.
    """
    symbols = study.symbols or [""] * len(study.features)
    genes = [genes_of(*names) for names in zip(study.features, symbols, strict=True)]
    seen, total = np.zeros(len(genes)), np.zeros(len(genes))
    for sample in study.values:
        seen += ~np.isnan(sample)
        total += np.nan_to_num(sample)
    signal = -total if study.kind == "ct" else total
    probes = defaultdict(list)
    for at in np.lexsort((-signal, -seen, np.array([len(names) > 1 for names in genes]))).tolist():
        for gene in genes[at]:
            probes[gene].append(at)
    return dict(probes)
