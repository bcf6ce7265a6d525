"""Small connected networks among some genes, and whether random genes would form as good ones.

Two of the genes are joined if they interact, or else through a linker: another gene that
interacts with both. The chance of a join grows with the degrees of its genes and of its linker,
so hubs join little. Networks are the connected parts under the unlikely joins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import rustworkx
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.streams import Stream

LARGEST_NETWORK = 35
"""Members; a larger connected part is divided at its likeliest joins."""
_LIKELIEST_JOIN = 0.5
_GENES_IN_A_DEGREE_BAND = 50


@dataclass(frozen=True)
class Network:
    members: tuple[str, ...]
    """Of the genes asked about, spelt as they were."""
    linkers: tuple[str, ...]
    """Spelt as the edges spell them."""
    edges: tuple[tuple[str, str], ...]
    """Every interaction among the members and linkers."""
    score: float
    """The sum, over the joins, of −log of the number of such joins that chance would give."""
    p: float
    """The chance that the best network of a random set of genes scores as well."""


@dataclass(frozen=True)
class _Part:
    score: float
    members: list[int]
    linkers: list[int]


def find_networks(
    edges: Sequence[tuple[str, str]],
    genes: Sequence[str],
    measured: Sequence[str],
    stream: Stream,
    draws: int = 499,
) -> list[Network]:
    """The networks of two or more of `genes`, best first. Names are compared without case.

    A random set puts a `measured` gene of about the same degree in the place of each of `genes`.
    """
    names, spellings, adjacency = _graph(edges)
    asked = {gene.casefold(): gene for gene in reversed(genes)}
    own = _nodes(names, list(asked))
    degrees = np.diff(adjacency.indptr)
    own = own[degrees[own] > 0]
    if not (parts := _group(adjacency, own)):
        return []
    pool = np.union1d(own, _nodes(names, [gene.casefold() for gene in measured]))
    pool, random = pool[degrees[pool] > 0], stream.generator()
    # Ties in degree are broken at random, or a band would hold neighbours in the file.
    pool = random.permutation(pool)
    pool = pool[np.argsort(degrees[pool], kind="stable")]
    bands = np.arange(len(pool)) * max(len(pool) // _GENES_IN_A_DEGREE_BAND, 1) // len(pool)
    relevant = np.isin(bands, bands[np.isin(pool, own)])
    pool, bands = pool[relevant], bands[relevant]
    places, best = np.isin(pool, own), np.empty(draws)
    for draw in range(draws):
        others = pool[np.argsort(bands + random.random(len(pool)))[places]]
        best[draw] = max((part.score for part in _group(adjacency, np.sort(others))), default=0.0)

    def describe(part: _Part) -> Network:
        members = [asked[names[node]] for node in part.members]
        linkers = [spellings[node] for node in part.linkers]
        nodes, spelt = part.members + part.linkers, members + linkers
        firsts, seconds = sparse.triu(adjacency[nodes][:, nodes]).nonzero()
        within = sorted((spelt[a], spelt[b]) for a, b in zip(firsts, seconds, strict=True))
        p = (np.count_nonzero(best >= part.score - 1e-9) + 1) / (draws + 1)
        return Network(tuple(members), tuple(linkers), tuple(within), part.score, float(p))

    return [describe(part) for part in sorted(parts, key=lambda part: -part.score)]


def _graph(edges: Sequence[tuple[str, str]]) -> tuple[pd.Index, list[str], sparse.csr_array]:
    """The genes' folded names in order, a spelling of each, and who interacts with whom."""
    ends, spellings = pd.factorize(np.array(list(chain.from_iterable(edges)), dtype=object))
    folded = np.array([name.casefold() for name in spellings], dtype=object)
    names, firsts, nodes = np.unique(folded, return_index=True, return_inverse=True)
    pairs = nodes[ends].reshape(-1, 2)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    one_way = sparse.csr_array((np.ones(len(pairs), bool), pairs.T), shape=(len(names),) * 2)
    return pd.Index(names, dtype=object), list(spellings[firsts]), one_way + one_way.T


def _nodes(names: pd.Index, folded: list[str]) -> Ints:
    places = names.get_indexer(pd.Index(folded, dtype=object))
    return np.unique(places[places >= 0]).astype(np.int64)


def _joins(adjacency: sparse.csr_array, genes: Ints) -> tuple[Ints, Floats]:
    """Rows of (place, place, linker or −1), and how many such joins chance would give one gene.

    Under chance, ends of edges meet at random. Joins that are too likely are left out.
    """
    degrees, count = np.diff(adjacency.indptr).astype(np.float64), len(genes)
    rows, own = adjacency[genes], degrees[genes]
    order = np.argsort(rows.indices, kind="stable")
    places = np.repeat(np.arange(count), own.astype(np.int64))[order]
    neighbours = rows.indices[order].astype(np.int64)
    inside = np.isin(neighbours, genes)
    direct = np.array([places[inside], np.searchsorted(genes, neighbours[inside])])
    direct = np.vstack([direct, np.full(direct.shape[1], -1)])[:, direct[0] < direct[1]]
    # A linker's genes are chained in turn, which connects them as well as every pair would.
    shared = np.flatnonzero((neighbours[1:] == neighbours[:-1]) & ~inside[1:])
    linked = np.array([places[shared], places[shared + 1], neighbours[shared]])
    # A linker is as likely as a share of all paths through genes of its degree or less.
    paths = degrees * (degrees - 1)
    through = np.cumsum(np.bincount(degrees.astype(np.int64), paths)) / max(degrees.sum(), 1)
    routes = np.concatenate([np.ones(direct.shape[1]), 1 + through[degrees[linked[2]].astype(int)]])
    joins = np.hstack([direct, linked])
    chances = own[joins[0]] * own[joins[1]] / degrees.sum() * routes * (count - 1)
    kept = chances < _LIKELIEST_JOIN
    return joins.T[kept], chances[kept]


def _group(adjacency: sparse.csr_array, genes: Ints) -> list[_Part]:
    """The networks of these ascending nodes."""
    if len(genes) < 2:
        return []
    joins, chances = _joins(adjacency, genes)
    graph: rustworkx.PyGraph[int, int] = rustworkx.PyGraph()
    graph.add_nodes_from(genes.tolist())
    graph.add_edges_from([(a, b, join) for join, (a, b, _) in enumerate(joins.tolist())])
    forest = rustworkx.minimum_spanning_tree(graph, chances.tolist().__getitem__)
    sets = DisjointSet(range(len(genes)))
    for a, b, _ in sorted(forest.weighted_edge_list(), key=lambda edge: chances[edge[2]]):
        if sets.subset_size(a) + sets.subset_size(b) > LARGEST_NETWORK:
            forest.remove_edge(a, b)
        else:
            sets.merge(a, b)
    parts = []
    for nodes in rustworkx.connected_components(forest):
        if len(nodes) > 1:
            tree = forest.subgraph(sorted(nodes))
            used = sorted(tree.edges())
            linkers = sorted(set(joins[used, 2].tolist()) - {-1})
            parts.append(_Part(float(-np.log(chances[used]).sum()), sorted(tree.nodes()), linkers))
    return parts
