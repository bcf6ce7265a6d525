"""What the user's local files say about the features: a table, sets, networks and citations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from panelforge.core.errors import InputError, listing
from panelforge.formats import limits
from panelforge.formats.matrix import Axis, Reading, option
from panelforge.formats.names import (
    SEVERAL,
    as_written,
    clean,
    find_column,
    fold,
    has_column,
    is_unknown,
    unversioned,
)
from panelforge.formats.readers.files import ending
from panelforge.formats.readers.networks import read_interactions
from panelforge.formats.readers.sheet import open_sheet
from panelforge.formats.study import Study
from panelforge.formats.tables.text import Line, check_file, peek, read_lines, refusing

_SEVERAL = re.compile(r"\s*(?:///|[;,|])\s*")
_SYMBOL_TITLES = (
    re.compile(r"((entrez )?gene|hgnc|hugo|mgi|approved|official)? ?symbols?|entrezgenesymbol"),
    re.compile(r"(external |associated )?gene ?names?|(pg )?genes|ucsc refgene name|feature name"),
    re.compile(r"gene|hgnc|hugo|ilmn gene|identifier"),
)


def annotate(study: Study, reading: Reading) -> Study:
    """The study with the gene sets, interactions and citations that its options name."""
    options = reading.options
    if (
        not (options.gene_sets or options.citations or options.ontology)
        and options.interactions is None
    ):
        return study
    details = {title: list(cells) for title, cells in study.feature_columns.items()}
    features = Axis(list(map(as_written, study.features)), details)
    keys = _keys(features, "gene_set_id", reading)
    positions = _positions(keys)
    if study.symbols is not None and options.gene_set_id is None:
        positions = {**_positions(study.symbols), **positions}
    sets, names = _read_gene_sets(keys, positions, reading)
    study = replace(study, gene_sets=sets, gene_set_names=names)
    if options.citations is not None:
        study = replace(study, citations=_count_citations(options.citations, features, reading))
    if options.interactions is not None:
        name, pairs = read_interactions(options.interactions, reading)
        known = {**_positions(features.ids), **_positions(study.symbols or ()), **positions}
        covered = {at for gene in set(chain.from_iterable(pairs)) for at in known.get(gene, ())}
        remedy = f"Give a network of gene symbols, and the features' in {option('annotation')}."
        _report(name, len(covered), keys, list(pairs[0]), remedy, reading)
        study = replace(study, interactions=pairs)
    return study


def add_feature_table(source: Any, features: Axis, reading: Reading, *, optional: bool) -> None:
    """Add the table's columns to the features. An `optional` one may be another platform's."""
    sheet = open_sheet(source, "the annotation", "var", reading)
    ids = list(map(unversioned, features.ids))
    known = set(ids) - {""}
    columns = sheet.columns(lambda cell: unversioned(cell) in known, reading)
    key = max(columns, key=lambda title: len(known.intersection(map(unversioned, columns[title]))))
    rows = defaultdict(list)
    for at, name in enumerate(columns.pop(key)):
        rows[unversioned(name)].append(at)
    matched = sum(name in rows for name in ids)
    if optional and not matched:
        return
    remedy = "Add a column of the matrix's ids."
    _report(sheet.name, matched, features.ids, list(rows), remedy, reading)
    for title, cells in columns.items():
        features.details[title] = [
            SEVERAL.join(dict.fromkeys(cells[at] for at in rows.get(name, ()) if cells[at]))
            for name in ids
        ]


def find_symbols(features: Axis, reading: Reading) -> list[str] | None:
    """Each feature's gene symbol, from the column that is named as such."""
    details, wanted = features.details, reading.options.gene_column
    if wanted is not None and (not reading.second or has_column(wanted, details)):
        title = find_column(wanted, details, option("gene_column"), "the annotation")
    else:
        # The annotation's columns come last, and outrank the matrix's own.
        titles = (
            title
            for pattern in _SYMBOL_TITLES
            for title in reversed(details)
            if pattern.fullmatch(fold(title)) and any(details[title])
        )
        if not (title := next(titles, "")):
            return None
    symbols = {
        cell: SEVERAL.join(dict.fromkeys(g for g in _SEVERAL.split(cell) if not is_unknown(g)))
        for cell in set(details[title])
    }
    return [symbols[cell] for cell in details[title]]


def _report(
    name: str, matched: int, ours: Sequence[str], theirs: list[str], remedy: str, reading: Reading
) -> None:
    if not matched:
        raise InputError(
            f"{name} ({listing(theirs[:3])}) names none of the features "
            f"({listing(ours[:3])}). {remedy}"
        )
    reading.note(f"{name} covers {matched:,} of {len(ours):,} features.")


def _keys(features: Axis, setting: str, reading: Reading) -> Sequence[str]:
    wanted = getattr(reading.options, setting)
    if wanted is None:
        return features.ids
    return features.details[
        find_column(wanted, features.details, option(setting), "the annotation")
    ]


def _positions(keys: Sequence[str]) -> Mapping[str, list[int]]:
    """The features that go by each name. A probe may stand for several genes."""
    positions = defaultdict(list)
    for at, cell in enumerate(keys):
        for name in {cell, *map(unversioned, _SEVERAL.split(cell))} - {""}:
            positions[name].append(at)
    return dict(positions)


def _read_gene_sets(
    keys: Sequence[str], positions: Mapping[str, list[int]], reading: Reading
) -> tuple[dict[str, list[int]], dict[str, str]]:
    """Each set's members, and the names of those that are terms of an ontology."""
    options = reading.options
    ontologies = [path for path in options.gene_sets if ending(path) == ".obo"]
    sets: dict[str, set[int]] = defaultdict(set)
    for path in (path for path in options.gene_sets if path not in ontologies):
        check_file(path, reading)
        head, lines = peek(read_lines(path, reading, limits.TEXT_CELLS))
        is_gaf = ending(path) == ".gaf" or any(text.startswith("!gaf-version") for _, text in head)
        covered: set[int] = set()
        examples: list[str] = []
        size = 0
        for name, genes in (_gaf_sets if is_gaf else _gmt_sets)(path.name, lines):
            size += len(genes)
            limits.check(path.name, size, limits.TEXT_CELLS, "members of sets")
            examples = examples or genes
            if members := [at for gene in genes for at in positions.get(gene, ())]:
                sets[name].update(members)
                covered.update(members)
        remedy = f"Name the column of matching ids with {option('gene_set_id')}."
        _report(path.name, len(covered), keys, examples, remedy, reading)
        if is_gaf and not (ontologies or options.ontology):
            reading.note(
                f"{path.name}: a gene counts only for the terms that it is listed under. "
                f"Give go-basic.obo as {option('ontology')} to count it for their ancestors too."
            )
    names: dict[str, str] = {}
    for path in filter(None, [options.ontology, *ontologies]):
        names |= _follow_ontology(path, sets, reading)
    return {name: sorted(members) for name, members in sets.items()}, names


def _follow_ontology(path: Path, sets: dict[str, set[int]], reading: Reading) -> dict[str, str]:
    """Add each term's genes to its ancestors by `is_a` and `part_of`: GO's true-path rule."""
    import obonet

    check_file(path, reading)
    with refusing(path.name, "an OBO file"):
        text = "\n".join(text for _, text in read_lines(path, reading))
        # The parser goes by the blank line before each stanza.
        graph = obonet.read_obo(StringIO(text.replace("\n[", "\n\n[")))
    for term, aliases in graph.nodes(data="alt_id", default=()):
        for alias in sets.keys() & aliases:
            sets[term] |= sets.pop(alias)
    terms = [term for term in sets if term in graph]
    if not terms:
        raise InputError(f"{path.name} has no term that a GAF file in {option('gene_sets')} uses.")
    parents = defaultdict(list)
    for child, parent, relation in graph.edges(keys=True):
        if relation in ("is_a", "part_of"):
            parents[child].append(parent)
    for term, members in [(term, set(sets[term])) for term in terms]:
        waiting, reached = [term], {term}
        while waiting:
            for parent in parents[waiting.pop()]:
                if parent not in reached:
                    reached.add(parent)
                    waiting.append(parent)
                    sets[parent] |= members
    reading.note(f"{path.name}: followed {len(terms):,} terms up to their ancestors.")
    return {term: name for term, name in graph.nodes(data="name") if name and term in sets}


def _gmt_sets(name: str, lines: Iterator[Line]) -> Iterator[tuple[str, list[str]]]:
    for number, text in lines:
        cells = [clean(cell).strip('"') for cell in text.split("\t")]
        if len(cells) < 2 or not cells[0]:
            raise InputError(
                f"{name}, line {number}: a GMT line has a name, a description and the genes, "
                "separated by tabs."
            )
        yield cells[0], cells[2:]


def _gaf_sets(name: str, lines: Iterator[Line]) -> Iterator[tuple[str, list[str]]]:
    """Each line's term, and its gene by symbol and by database id."""
    for number, text in lines:
        if text.startswith("!"):
            continue
        cells = text.split("\t", 5)
        if len(cells) < 6:
            raise InputError(f"{name}, line {number}: a GAF line has 15 or 17 cells between tabs.")
        if "NOT" not in cells[3].split("|"):
            yield cells[4], [cells[2], cells[1]]


def _count_citations(path: Path, features: Axis, reading: Reading) -> list[int]:
    """Papers per feature. The file covers every species, so only the study's genes are kept."""
    from pyarrow import csv

    check_file(path, reading)
    keys = _keys(features, "citation_id", reading)
    positions = _positions(keys)
    wanted = pa.array([int(key) for key in positions if re.fullmatch(r"[0-9]{1,18}", key)], "int64")
    papers: list[set[int]] = [set() for _ in keys]
    rows = 0
    with refusing(path.name, "gene2pubmed"), xopen(path, "rb", threads=0) as stream:
        for batch in csv.open_csv(
            stream,
            csv.ReadOptions(block_size=2**24, use_threads=False),
            csv.ParseOptions(delimiter="\t"),
            csv.ConvertOptions(
                include_columns=["GeneID", "PubMed_ID"],
                column_types={"GeneID": pa.int64(), "PubMed_ID": pa.int64()},
            ),
        ):
            rows += len(batch)
            limits.check(path.name, rows, limits.CITATION_ROWS, "rows")
            found = batch.filter(pc.is_in(batch["GeneID"], wanted))
            for gene, paper in zip(*found.to_pydict().values(), strict=True):
                for at in positions.get(str(gene), ()):
                    papers[at].add(paper)
    remedy = f"Name the column of Entrez gene ids with {option('citation_id')}."
    _report(path.name, sum(map(bool, papers)), keys, ["Entrez gene ids"], remedy, reading)
    return [len(found) for found in papers]
