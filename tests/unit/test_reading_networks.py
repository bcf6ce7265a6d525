"""Interactions and ontologies."""

import pandas as pd
import pytest


@pytest.mark.parametrize(
    "network",
    [
        "G01\tG02\nG02\tG01\nG03\tG03\nG01\tX\n",
        "from,to\nG01,G02\nG01,X\n",
        "protein1 protein2 combined_score\nG01 G02 900\nG01 G05 150\nG01 X 400\n",
        "#node1\tnode2\tcoexpression\tcombined_score\nG01\tG02\t0\t0.9\nG01\tX\t0\t0.5\n",
        "#ID\tEntrez A\tOfficial Symbol Interactor A\tOfficial Symbol Interactor B\n"
        "1\t5\tG01\tG02\n2\t5\tG01\t-\n3\t5\tG01\tX\n",
        ("net.sif", "G01 pp G02 X\nG07\n"),
        pd.DataFrame({"a": ["G01", "G01"], "b": ["G02", "X"]}),
    ],
)
def test_interactions(files, network):
    assert files.read(interactions=network).interactions == [("G01", "G02"), ("G01", "X")]


def test_a_network_of_other_ids_is_refused(files):
    assert "none of the features" in files.refusal(interactions="9606.ENSP1\t9606.ENSP2\n")


def test_go_terms_hold_their_descendants_genes(files):
    obo = "format-version: 1.2\nontology: go\n" + "".join(
        f"\n[Term]\nid: GO:{term}\nname: term {term}\n{links}"
        for term, links in [
            (1, ""),
            (2, "is_a: GO:1 ! term 1\nalt_id: GO:9\n"),
            (3, "relationship: part_of GO:2\nrelationship: regulates GO:4\n"),
            (4, ""),
        ]
    )
    gaf = "DB\tP1\tG01\t\tGO:3\tPMID:1\nDB\tP2\tG02\t\tGO:9\tPMID:1\n"
    study = files.read(gene_sets=files.write("a.gaf", gaf), ontology=("go.obo", obo))
    assert study.gene_sets == {"GO:3": [0], "GO:2": [0, 1], "GO:1": [0, 1]}
    assert study.gene_set_names["GO:1"] == "term 1"
