from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from panelforge.methods.networks import LARGEST_NETWORK, find_networks
from panelforge.methods.streams import Stream

GENES = [f"G{number}" for number in range(2000)]


def interactome(seed=0, genes=2000, edges=6000):
    """Random edges, of which the first genes take far more than their share."""
    weights = (np.arange(genes) + 5.0) ** -0.7
    pairs = np.random.default_rng(seed).choice(genes, (edges, 2), p=weights / weights.sum())
    return [(f"G{a}", f"G{b}") for a, b in pairs]


def test_a_planted_module_is_found_with_its_linker_whatever_the_case():
    module = [f"G{number}" for number in range(1500, 1506)]
    planted = [*pairwise(module[:4])]
    planted += [("Link", gene.lower()) for gene in module[3:]]
    asked = [gene.lower() for gene in module] + GENES[1900:1910] + ["unknown"]
    edges = interactome() + planted + planted[:1] + [("G1500", "G1500")]
    best, *rest = find_networks(edges, asked, GENES, Stream(1), draws=199)
    assert set(best.members) == set(asked[:6])
    assert best.linkers == ("Link",)
    assert len(best.edges) == 6
    assert best.p == 1 / 200
    assert all(network.p > 0.05 for network in rest)


@pytest.mark.parametrize("favoured", [2000, 200])
def test_random_panels_seldom_give_a_significant_network_even_of_hubs(favoured):
    edges, smallest = interactome(), []
    for seed in range(60):
        panel = np.random.default_rng(seed).choice(GENES[:favoured], 25, replace=False).tolist()
        found = find_networks(edges, panel, GENES, Stream(seed), draws=19)
        smallest.append(min((network.p for network in found), default=1))
    assert 0 < np.sum(np.array(smallest) <= 0.2) <= stats.binom.ppf(0.999, 60, 0.2)


def test_networks_are_small_and_share_no_member():
    chain = [(f"C{number}", f"C{number + 1}") for number in range(99)]
    genes = [f"C{number}" for number in range(100)]
    found = find_networks(interactome() + chain, genes, GENES, Stream(1), draws=9)
    members = [gene for network in found for gene in network.members]
    assert max(len(network.members) for network in found) <= LARGEST_NETWORK
    assert len(members) == len(set(members)) > 90


def test_genes_that_nothing_joins_give_no_network():
    assert find_networks([], ["a", "b"], ["a", "b"], Stream(1)) == []
    assert find_networks([("a", "c"), ("b", "d")], ["a", "b"], ["a", "b"], Stream(1)) == []
