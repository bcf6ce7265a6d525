"""Petricoin's cluster map as a classifier."""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls, Classifier, Training, Weights
from panelforge.methods.genetic import scorers
from panelforge.methods.kernels.cluster_map import NEW_CLUSTER, fit_map, match_map
from panelforge.methods.options import StepOptions
from panelforge.methods.resampling.design import Design
from panelforge.methods.steps import Shape

_CONFIDENT_SHARE = 0.8


class ClusterMap(Classifier):
    """Scores are a cluster's class shares, with one sample of each class added to it."""

    title = "a cluster map"
    words = "a cluster map after Petricoin et al. (2002)"
    standardize = False

    @classmethod
    def is_linear(cls, options: StepOptions) -> bool:
        return False

    @classmethod
    def usual_sizes(cls, shape: Shape) -> tuple[int, int]:
        return 5, 20

    @classmethod
    def smallest_panel(cls) -> int:
        """It compares amplitudes within a sample."""
        return 2

    @classmethod
    def scoring_seconds(cls, shape: Shape) -> float:
        return 1e-5 + 1e-9 * shape.samples * shape.size * (10 + shape.samples / 20)

    @classmethod
    def scorer(cls, options: StepOptions, x: Floats, design: Design) -> scorers.Scorer:
        return scorers.ClusterMapScorer(x, design)

    @classmethod
    def learn(cls, options: StepOptions, training: Training) -> Weights:
        centroids, counts = fit_map(training.x, training.design.labels, training.design.n_classes)
        return {"centroids": centroids, "counts": counts}

    def check(self, features: int) -> None:
        if self.weights["centroids"].shape != (len(self.weights["counts"]), features):
            raise ValueError("the centroids do not fit their counts and features")
        super().check(features)

    def call(self, x: Floats) -> Calls:
        clusters, _ = match_map(x, self.weights["centroids"])
        matched = clusters != NEW_CLUSTER
        counts = self.weights["counts"][clusters] * matched[:, None] + 1
        shares = counts / counts.sum(axis=1, keepdims=True)
        confidence = np.where(matched, shares.max(axis=1), 0.0)
        calls = np.where(matched, shares.argmax(axis=1), NEW_CLUSTER)
        return Calls(shares, calls, confidence, confidence >= _CONFIDENT_SHARE)
