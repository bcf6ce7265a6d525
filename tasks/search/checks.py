"""The checks that exposed artefacts in serum spectra, and the variation of replicates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from panelforge.core.shards import Document, Progress
from panelforge.methods import artefacts
from panelforge.methods.arrays import Floats
from panelforge.methods.classifiers.base import Calls
from panelforge.methods.classifiers.fitting import fit_classifier
from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.measures import Estimate
from panelforge.methods.preprocess import spectra
from panelforge.methods.preprocess.scaling import Recipe, learn_scaling, transform_samples
from panelforge.methods.resampling.design import encode
from panelforge.methods.resampling.splits import kfold
from panelforge.methods.selection import rank_features
from panelforge.methods.streams import Stream
from panelforge.methods.tally import Tally
from panelforge.tasks.context import Context
from panelforge.tasks.search.sheet import batches_of, run_ranks
from panelforge.tasks.search.spec import SearchSpec

_NOISE_POINTS = 20
_NOISE_FOLDS, _NOISE_REPEATS = 5, 3
_LEVEL = 0.01


def check(name: str, flagged: bool, finding: str, **figures: float) -> Document:
    numbers = {key: figures.get(key) for key in ("value", "low", "high", "p")}
    return {"check": name, "flagged": bool(flagged), **numbers, "finding": finding}


def check_noise(context: Context, stream: Stream, progress: Progress) -> list[Document]:
    """Cross-validate on points that hold no peak.

    On the raw values: removing the baseline would hide a difference in it, and normalising
    would carry a real peak's difference into the noise. The regions use no labels.
    """
    design, raw = context.design, transform_samples(context.study.values, Recipe())
    mean = learn_scaling(raw, np.arange(len(design))).fill
    folds = min(_NOISE_FOLDS, design.n_groups)
    assigned = kfold(design, folds, stream, range(_NOISE_REPEATS))
    tested = (assigned[:, None] == np.arange(folds)[:, None]).reshape(-1, len(design))
    found = []
    for region, points in artefacts.noise_regions(spectra.remove_baseline(mean[None])[0]).items():
        profiles = replace(raw, values=raw.values.take(points, axis=1))
        calls = []
        for held in tested:
            progress(f"noise check: {region}")
            train = np.flatnonzero(~held)
            x = learn_scaling(profiles, train).apply(profiles.values)
            x = x[:, rank_features("f", x[train], design.take(train), _NOISE_POINTS)]
            fitted = fit_classifier(ClassifierOptions(), x[train], design.take(train), stream)
            calls.append(fitted.predict(x[held]))
        estimate = Estimate(design, Tally.of(design, tested, Calls.join(calls)))
        accuracy, chance = estimate.measures(None)["balanced_accuracy"], 1 / design.n_classes
        flagged = accuracy.low > chance
        finding = (
            f"The noise alone ({region}) calls the class with a balanced accuracy of {accuracy}, "
            f"where chance is {chance:.0%}."
        )
        if flagged:
            finding += " The classes differ in baseline or handling, and the panel may owe to that."
        found.append(check(f"noise: {region}", flagged, finding, **accuracy._asdict()))
    return found


def check_handling(spec: SearchSpec, context: Context, stream: Stream) -> list[Document]:
    """Whether the class follows the batch or the run order, where the sheet gives them."""
    study, design = context.study, context.design
    batches = batches_of(study)
    order = run_ranks(study.sample_columns[spec.run_order]) if spec.run_order else None
    tests = {
        "batch": None if batches is None else artefacts.batch_p(design, encode(batches), stream),
        "run order": None if order is None else artefacts.run_order_p(design, order, stream),
    }
    found = []
    for name, p in tests.items():
        if p is None:
            if study.spectra:
                found.append(check(name, False, f"Not checked: the sample sheet gives no {name}."))
        elif p <= _LEVEL:
            finding = f"The class follows the {name} (p = {p:.2g}), so the panel may detect that."
            found.append(check(name, True, finding, p=p))
        else:
            finding = f"There is no sign that the class follows the {name} (p = {p:.2g})."
            found.append(check(name, False, finding, p=p))
    return found


def replicates_table(spec: SearchSpec, context: Context) -> pd.DataFrame | None:
    """The coefficient of variation of the tallest peaks, before any logarithm."""
    study = context.study
    names = study.sample_columns[spec.replicate] if spec.replicate else study.groups
    if names is None:
        return None
    # A blank names no specimen, and a patient's samples of different classes are not repeats.
    codes = encode(
        [(name or f"\0{row}", context.design.labels[row]) for row, name in enumerate(names)]
    )
    heights = amplitudes(context)
    peaks = spectra.pick_peaks(np.nanmean(heights, axis=0))
    if np.bincount(codes).max() < 2 or not len(peaks):
        return None
    tallest, variation = artefacts.replicate_variation(heights, peaks, codes)
    return pd.DataFrame({"feature": [study.features[point] for point in tallest], "cv": variation})


def amplitudes(context: Context) -> Floats:
    if context.recipe.transform == "none":
        return context.profiles.values
    return transform_samples(context.study.values, replace(context.recipe, transform="none")).values
