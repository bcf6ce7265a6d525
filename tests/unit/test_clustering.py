import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from panelforge.core.errors import InputError
from panelforge.methods.clustering import som
from panelforge.methods.clustering import trees as clustering
from panelforge.methods.streams import Stream
from panelforge.tasks import analysis
from panelforge.tasks.cluster.summary import ClusterSummary
from tests.studies import compute, make_study, planted, real_study


@given(seed=st.integers(0, 1000), samples=st.integers(4, 30), clusters=st.integers(2, 3))
def test_cuts_and_their_measures_equal_scikit_learns(seed, samples, clusters):
    values = np.random.default_rng(seed).normal(size=(samples, 12))
    distances = clustering.correlation_distances(values)
    cut = clustering.cuts(clustering.average_linkage(distances), 3)[clusters - 1]
    peer = AgglomerativeClustering(clusters, metric="correlation", linkage="average")
    assert adjusted_rand_score(cut, peer.fit_predict(values)) == 1
    expected = silhouette_samples(values, cut, metric="correlation")
    assert clustering.silhouettes(distances, cut) == pytest.approx(expected)


def test_the_tree_of_nci60_is_scipys():
    study = real_study("nci60_61")
    scaled = (study.values - study.values.mean(axis=0)) / study.values.std(axis=0)
    tree = compute(study, cluster={"resamples": 0, "som_epochs": 0}).table("cluster/tree")
    assert tree.to_numpy() == pytest.approx(hierarchy.linkage(scaled, "average", "correlation"))


def test_consensus_counts_only_resamples_that_hold_both_samples():
    assignments = np.array([[0, 0, 1, -1], [1, 0, -1, 0], [0, 0, -1, 1], [2, -1, 2, -1]])
    shares = clustering.consensus(assignments, np.array([0, 2]), np.arange(4))
    assert shares == pytest.approx(np.array([[1, 2 / 3, 0.5, 0], [0.5, 0, 1, np.nan]]), nan_ok=True)
    within = clustering.consensus_within(assignments, np.array([0, 0, 0, 1]))
    assert within == pytest.approx([7 / 12, 1 / 3, 1 / 4, np.nan], nan_ok=True)


def test_subsamples_keep_groups_whole():
    groups = np.repeat(np.arange(10), 3)
    taken = clustering.subsamples(groups, 0.8, Stream(1), range(20)).reshape(20, 10, 3)
    assert np.array_equal(taken.all(axis=2), taken.any(axis=2))
    assert set(taken.sum(axis=(1, 2))) == {24}


def test_the_maps_coordinates_keep_the_correlations():
    distances = clustering.correlation_distances(np.random.default_rng(0).normal(size=(20, 300)))
    assert pdist(som.coordinates(distances), "sqeuclidean") == pytest.approx(
        2 * squareform(distances)
    )


def test_the_map_lays_a_gradient_out_in_order():
    position = np.linspace(0, 1, 60)
    values = np.exp(-(((position[:, None] - np.linspace(0, 1, 80)) / 0.4) ** 2))
    distances = clustering.correlation_distances(values)
    units = som.map_samples(distances, (1, 6), 40, Stream(1), lambda text: None)
    assert abs(np.corrcoef(units, position)[0, 1]) > 0.95


def test_planted_classes_are_recovered_stably():
    results = compute(planted(48, 120, classes=4, markers=25), cluster={})
    summary = results.summaries["cluster"]
    assert (summary["adjusted_rand"], summary["som"]["purity"]) == (1, 1)
    assert (summary["stable_clusters"], summary["warnings"]) == (4, [])
    assert results.table("cluster/samples")["consensus"].min() > 0.95


def test_without_labels_the_silhouette_finds_the_number_of_clusters():
    study = make_study(planted(45, 120, classes=3, markers=25).values)
    results = compute(study, cluster={"resamples": 5})
    assert results.summaries["cluster"]["clusters"] == 3
    assert results.summaries["cluster"]["clusters_from"] == "silhouette"
    assert "label" not in results.table("cluster/samples")


def test_noise_is_called_weak_and_unstable():
    summary = compute(planted(60, 500, classes=3, effect=0), cluster={}).summaries["cluster"]
    assert abs(summary["adjusted_rand"]) < 0.1
    assert summary["stable_clusters"] == 0
    assert "weak" in summary["warnings"][0]


def test_clusters_that_follow_the_batch_are_flagged():
    values = planted(40, 100, markers=30).values
    study = make_study(values, np.arange(40) // 20, batches=list("xy" * 20))
    summary = compute(study, cluster={"resamples": 0}).summaries["cluster"]
    assert "follow the batches" in summary["warnings"][0]


@pytest.mark.parametrize(
    "values", [np.ones((5, 4)), np.eye(3), np.where(np.eye(6), np.nan, np.tri(6))]
)
def test_flat_tiny_and_gappy_studies_give_plain_documents(values):
    results = compute(make_study(values), cluster={"resamples": 3})
    json.dumps(results.documents, allow_nan=False)
    assert results.table("cluster/clusters")["samples"].sum() == len(values)


def test_more_clusters_than_samples_are_refused():
    with pytest.raises(InputError, match="below the 10 samples"):
        compute(planted(10, 20), cluster={"clusters": 10})


def test_shard_sizes_change_nothing(monkeypatch):
    whole = compute(planted(20, 50), cluster={"resamples": 40})
    monkeypatch.setattr(analysis, "SHORTEST_SHARD", 0.0)
    cut = compute(planted(20, 50), cluster={"resamples": 40})
    assert cut.documents == whole.documents
    for name in whole.table_names:
        pd.testing.assert_frame_equal(cut.table(name), whole.table(name), check_exact=True)


@pytest.mark.parametrize(
    ("outcome", "options", "source"),
    [
        ({"labels": [0, 1] * 10}, {}, "labels"),
        ({"labels": [0, 1] * 10}, {"clusters": 2}, "job"),
        ({"times": list(range(20)), "events": [True, False] * 10}, {}, "silhouette"),
        ({"responses": list(range(20))}, {}, "silhouette"),
    ],
)
def test_the_summary_says_where_the_number_of_clusters_came_from(outcome, options, source):
    study = make_study(planted(20, 30).values, **outcome)
    results = compute(study, cluster={"resamples": 3, "som_epochs": 1, **options})
    summary = ClusterSummary.model_validate(results.summaries["cluster"])
    assert summary.clusters_from == source
    for text in (summary.headline[0], summary.methods):
        assert ("labels" in text) == (source == "labels")


@pytest.mark.parametrize("shape", [(700, 30), (30, 700)])
def test_distances_in_several_blocks_are_symmetric_and_pearsons(shape, monkeypatch):
    monkeypatch.setattr("panelforge.methods.matrix._CELLS_IN_CACHE", 1)
    values = np.random.default_rng(0).normal(3, size=shape)
    distances = clustering.correlation_distances(values)
    assert np.array_equal(distances, distances.T)
    assert np.allclose(distances, 1 - np.corrcoef(values))
