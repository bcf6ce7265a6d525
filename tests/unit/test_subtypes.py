import numpy as np
import pytest

from panelforge.methods.clustering.subtypes import UNASSIGNED, find_subtypes
from panelforge.methods.clustering.trees import adjusted_rand
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream


def panel(seed, size=18, classes=3):
    """Each class raises its own eight of 40 correlated genes."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), size)
    x = random.normal(size=(len(labels), 40))
    x += random.normal(size=(len(labels), 2)) @ random.normal(size=(2, 40)) * 0.4
    x[:, : 8 * classes] += 2 * (labels[:, None] == np.arange(8 * classes) // 8)
    return x, labels


@pytest.mark.parametrize("subtypes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_planted_subtypes_are_recovered(seed, subtypes):
    x, labels = panel(seed)
    truth = np.arange(18) % subtypes
    x[:18, 24:39] += 3.5 * (truth[:, None] == np.arange(15) // 5)
    divided = find_subtypes(x, Design.of(labels), Stream(seed))[0]
    assigned = divided.subtypes != UNASSIGNED
    assert assigned.sum() >= 16
    assert adjusted_rand(divided.subtypes[assigned], truth[divided.samples[assigned]]) == 1
    assert divided.stability.min() > 0.85


def test_noise_is_seldom_divided():
    studies = [panel(seed, size=12, classes=2) for seed in range(40)]
    found = [find_subtypes(x, Design.of(labels), Stream(1)) for x, labels in studies]
    assert sum(any(each.subtypes.any() for each in study) for study in found) <= 5


def test_replicates_of_a_patient_are_not_a_subtype():
    x, labels = panel(0, size=7)
    groups = np.repeat(np.arange(21), 4)
    copies = x[groups] + 0.05 * np.random.default_rng(0).normal(size=(84, 40))
    found = find_subtypes(copies, Design.of(labels[groups], groups), Stream(1))
    assert not any(each.subtypes.any() for each in found)


def test_subtypes_that_are_batches_say_so():
    x, labels = panel(0)
    batches = np.arange(54) % 2
    x = x[:, :30].copy()
    x[:, 20:] += 4 * batches[:, None]
    found = find_subtypes(x, Design.of(labels, batches=batches), Stream(1))
    assert [each.batch_association for each in found] == pytest.approx([1, 1, 1])


def test_small_classes_and_tiny_panels_are_not_tested():
    x, labels = panel(0, size=5)
    assert {each.p for each in find_subtypes(x, Design.of(labels), Stream(1))} == {None}
    x, labels = panel(0)
    assert {each.p for each in find_subtypes(x[:, :2].copy(), Design.of(labels), Stream(1))} == {
        None
    }


def one_cloud(random, kind, samples, features):
    noise, loadings = random.normal(size=(samples, features)), random.normal(size=(2, features))
    if kind == "heavy":
        return random.standard_t(3, noise.shape) + random.normal(size=(samples, 2)) @ loadings
    return noise + random.exponential(size=(samples, 2)) @ loadings * (kind == "skewed")


@pytest.mark.parametrize("kind", ["gaussian", "heavy", "skewed"])
def test_one_cloud_is_seldom_divided_on_features_chosen_for_the_classes(kind):
    labels, divided = np.arange(100) % 2, 0
    for seed in range(40):
        x = one_cloud(np.random.default_rng(seed), kind, 100, 200)
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        weights = x.T @ np.linalg.solve(x @ x.T + np.eye(100), labels - 0.5)
        chosen = np.ascontiguousarray(x[:, np.argsort(-np.abs(weights))[:20]])
        found = find_subtypes(chosen, Design.of(labels), Stream(seed))
        divided += any(each.subtypes.any() for each in found)
    assert divided <= 5


def test_every_sample_of_a_large_class_gets_its_subtype():
    x, labels = panel(0, size=1500, classes=2)
    x = x[:, :30].copy()
    truth = np.arange(3000) % 2
    x[:, 20:] += 4 * truth[:, None]
    for found in find_subtypes(x, Design.of(labels), Stream(1)):
        assert len(found.samples) == 1500
        assert adjusted_rand(found.subtypes, truth[found.samples]) > 0.95
