"""Petricoin's cluster map as a classifier."""

import numpy as np

from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls, Classifier, Training, Weights
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.kernels.cluster_map import NEW_CLUSTER, fit_map, match_map

_SURE_SHARE = 0.8


class ClusterMap(Classifier):
    """Scores are a cluster's class shares, with one sample of each class added to it."""

    @classmethod
    def learn(cls, options: ClassifierOptions, training: Training) -> Weights:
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
        return Calls(shares, calls, confidence, confidence >= _SURE_SHARE)
