"""Slow, obvious twins of the selectors and classifiers, as scikit-learn steps."""

from itertools import combinations

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, OneClassSVM

from panelforge.methods.kernels.cluster_map import visiting_order


class Standardise(TransformerMixin, BaseEstimator):
    """Mean and SD with n − 1, where StandardScaler has n."""

    def fit(self, x, y=None):
        self.centre_, self.spread_ = x.mean(axis=0), x.std(axis=0, ddof=1)
        return self

    def transform(self, x):
        return (x - self.centre_) / np.where(self.spread_ > 1e-12, self.spread_, 1)


def s2n(first, second):
    noise = first.std(axis=0, ddof=1) + second.std(axis=0, ddof=1)
    with np.errstate(invalid="ignore"):
        return (first.mean(axis=0) - second.mean(axis=0)) / noise


def best(scores, size):
    return np.argsort(-np.nan_to_num(scores, nan=-np.inf), kind="stable")[:size]


def rfe(x, y, size, tol=1e-3):
    """Drop a tenth of the remaining features at a time, by Σw² over all pairs of classes."""
    remaining = np.arange(x.shape[1])
    while len(remaining) > size:
        weights = SVC(kernel="linear", tol=tol).fit(x[:, remaining], y).coef_
        ranked = remaining[best((weights**2).sum(axis=0), len(remaining))]
        remaining = np.sort(ranked[: len(ranked) - max(1, len(ranked) // 10)])
    return ranked[:size]


def radius_margin(x, signs, size, c=1.0, tol=1e-3):
    """Step the scales down the slope of R²‖w‖² and drop the smallest fifth, in turn."""
    remaining, scales = np.arange(x.shape[1]), np.ones(x.shape[1])
    while len(remaining) >= size:
        scaled = x[:, remaining] * scales / np.sqrt(np.mean(scales**2))
        with_slack = np.hstack([scaled, np.eye(len(x)) / np.sqrt(c)])
        svm = SVC(kernel="linear", C=1e10, tol=tol)
        weights = [svm.fit(with_slack[row != 0], row[row != 0]).coef_[0] for row in signs]
        gain = np.square(weights).sum(axis=0)[: len(remaining)]
        shares = smallest_ball(with_slack, tol)
        cost = shares @ (scaled - shares @ scaled) ** 2
        gain, cost = gain / gain.sum(), cost / cost.sum()
        scales = scales * np.exp((gain - cost - 1e-10) / (gain + cost + 1e-10) / 4)
        order = best(scales, None)
        ranked, kept = remaining[order], order[: len(order) - max(1, len(order) // 5)]
        remaining, scales = remaining[kept], scales[kept]
    return ranked[:size]


def smallest_ball(x, tol):
    """Each sample's share in the centre. A one-class SVM on −distance² solves the same dual."""
    svm = OneClassSVM(kernel="precomputed", nu=1 / len(x), tol=tol)
    svm.fit(-euclidean_distances(x, squared=True))
    return np.bincount(svm.support_, svm.dual_coef_[0], len(x))


def gene_shaving(x, targets, clusters, size, supervision=0.9):
    """`targets` has a column for each class, or is one centred column."""
    x, rankings = x - x.mean(axis=0), []
    explained = targets @ np.linalg.pinv(targets)
    root = explained + np.sqrt(1 - supervision) * (np.eye(len(x)) - explained)
    for _ in range(clusters):
        weighted, remaining, shaved = root @ x, np.arange(x.shape[1]), []
        while len(remaining) > 1:
            component = np.linalg.svd(weighted[:, remaining], full_matrices=False)[0][:, 0]
            ranked = remaining[best(np.abs(component @ weighted[:, remaining]), None)]
            remaining, off = np.split(ranked, [-max(1, len(ranked) // 10)])
            shaved = [*off, *shaved]
        rankings.append([*remaining, *shaved])
        core = x[:, rankings[-1][:10]]
        mean = (core * np.sign(core[:, 0] @ core)).mean(axis=1)
        x = x - np.outer(mean, mean @ x) / (mean @ mean)
    return list(dict.fromkeys(np.transpose(rankings).ravel()))[:size]


class _Selector(TransformerMixin, BaseEstimator):
    def __init__(self, size):
        self.size = size

    def transform(self, x):
        return x[:, self.columns_]


class TopVariance(_Selector):
    def fit(self, x, y=None):
        self.columns_ = np.sort(best(x.var(axis=0), self.size))
        return self


class InTurn(_Selector):
    def fit(self, x, y, statistic=s2n):
        lists = [best(statistic(x[y == name], x[y != name]), self.size) for name in np.unique(y)]
        self.columns_ = list(dict.fromkeys(np.transpose(lists).ravel()))[: self.size]
        return self


class JointRfe(_Selector):
    def fit(self, x, y):
        self.columns_ = rfe(x, y, self.size, tol=1e-8)
        return self


class Dlda(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.means_ = np.array([x[y == name].mean(axis=0) for name in self.classes_])
        self.variance_ = ((x - self.means_[codes]) ** 2).sum(axis=0) / (len(x) - len(self.means_))
        return self

    def predict(self, x):
        distances = [((x - mean) ** 2 / self.variance_).sum(axis=1) for mean in self.means_]
        return self.classes_[np.argmin(distances, axis=0)]


def strength(first, second, x):
    votes = s2n(first, second) * (x - (first.mean(axis=0) + second.mean(axis=0)) / 2)
    return votes.sum(axis=1) / np.abs(votes).sum(axis=1)


def by_binary_classifiers(decide, x, y, new, scheme, size=None):
    """Calls by binary classifiers `decide(first, second, new)`, each on its own best S2N genes."""
    classes = np.unique(y)

    def decision(first, second):
        own = best(np.abs(s2n(x[first], x[second])), size)
        return decide(x[first][:, own], x[second][:, own], new[:, own])

    if scheme == "ova":
        return classes[np.argmax([decision(y == name, y != name) for name in classes], axis=0)]
    votes = np.zeros((len(new), len(classes)))
    for a, b in combinations(range(len(classes)), 2):
        votes[
            np.arange(len(new)), np.where(decision(y == classes[a], y == classes[b]) > 0, a, b)
        ] += 1
    return classes[votes.argmax(axis=1)]


def neighbours_lead(first, second, new):
    signs = np.r_[np.ones(len(first)), -np.ones(len(second))]
    return 2 * KNeighborsClassifier(3).fit(np.r_[first, second], signs).predict_proba(new)[:, 1] - 1


class Machines(ClassifierMixin, BaseEstimator):
    def __init__(self, decide, scheme, size):
        self.decide, self.scheme, self.size = decide, scheme, size

    def fit(self, x, y):
        self.classes_, self.x_, self.y_ = np.unique(y), x, y
        return self

    def predict(self, x):
        return by_binary_classifiers(self.decide, self.x_, self.y_, x, self.scheme, self.size)


class WeightedVoting(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_, self.x_, self.y_ = np.unique(y), x, y
        return self

    def predict(self, x):
        sides = ((self.x_[self.y_ == name], self.x_[self.y_ != name]) for name in self.classes_)
        return self.classes_[np.argmax([strength(*side, x) for side in sides], axis=0)]


class ClusterMap(ClassifierMixin, BaseEstimator):
    def _nearest(self, sample):
        pattern = (sample - sample.min()) / np.ptp(sample)
        distances = [np.linalg.norm(np.mean(own, axis=0) - pattern) for own in self.members_]
        near = distances and min(distances) <= 0.1 * np.sqrt(len(sample))
        return pattern, np.argmin(distances) if near else None

    def fit(self, x, y):
        self.classes_, self.members_, self.labels_ = np.unique(y), [], []
        for row in visiting_order(len(x)):
            pattern, cluster = self._nearest(x[row])
            if cluster is None:
                self.members_.append([])
                self.labels_.append([])
                cluster = -1
            self.members_[cluster].append(pattern)
            self.labels_[cluster].append(y[row])
        return self

    def predict(self, x):
        majority = [max(sorted(labels), key=labels.count) for labels in self.labels_]
        clusters = (self._nearest(sample)[1] for sample in x)
        return np.array(["new cluster" if at is None else majority[at] for at in clusters])
