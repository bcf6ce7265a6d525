"""The checks that exposed artefacts in serum spectra, and the variation of replicates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from panelforge.core.shards import Progress
from panelforge.methods import artefacts
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.pipelines.options import PipelineOptions
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.methods.preprocess import spectra
from panelforge.methods.preprocess.profiles import transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.resampling.design import encode
from panelforge.methods.streams import Stream
from panelforge.tasks.context import Context
from panelforge.tasks.evaluation.assess import cross_validated
from panelforge.tasks.search.sheet import batches_of, run_ranks
from panelforge.tasks.search.spec import SearchSpec
from panelforge.tasks.search.summary import Check, MeanSpectra

_NOISE_POINTS = 20
_NOISE_FOLDS, _NOISE_REPEATS = 5, 3
_LEVEL = 0.01
_SPECTRUM_POINTS = 1000


def check_noise(context: Context, stream: Stream, progress: Progress) -> list[Check]:
    """Cross-validate on points that hold no peak.

    On the raw values: removing the baseline would hide a difference in it, and normalising
    would carry a real peak's difference into the noise. The regions use no labels.
    """
    values, found = context.study.values, []
    mean = spectra.remove_baseline(np.nan_to_num(values).mean(axis=0)[None])[0]
    for region, points in artefacts.noise_regions(mean).items():
        profiles = transform_samples(values.take(points, axis=1), Recipe())
        size = min(_NOISE_POINTS, len(points))
        options = PipelineOptions(name="noise", selector="f", classifier="dlda", sizes=(size,))
        pipeline, scheme = Pipeline.of(options, (), len(points)), (_NOISE_FOLDS, _NOISE_REPEATS)
        estimate = cross_validated(profiles, context.samples, pipeline, *scheme, stream, progress)
        accuracy, chance = estimate.measures["balanced_accuracy"], 1 / context.design.n_classes
        flagged = accuracy.low > chance
        finding = (
            f"The noise alone ({region}) calls the class with a balanced accuracy of "
            f"{accuracy.written('accuracy')}, where chance is {chance:.0%}."
        )
        if flagged:
            finding += " The classes differ in baseline or handling, and the panel may owe to that."
        found.append(
            Check(check=f"noise: {region}", flagged=flagged, finding=finding, **accuracy._asdict())
        )
    return found


def check_handling(spec: SearchSpec, context: Context, stream: Stream) -> list[Check]:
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
                found.append(
                    Check(check=name, finding=f"Not checked: the sample sheet gives no {name}.")
                )
        elif p <= _LEVEL:
            finding = f"The class follows the {name} (p = {p:.2g}), so the panel may detect that."
            found.append(Check(check=name, flagged=True, finding=finding, p=p))
        else:
            finding = f"There is no sign that the class follows the {name} (p = {p:.2g})."
            found.append(Check(check=name, finding=finding, p=p))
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


def mean_spectra(context: Context, panel: Ints) -> MeanSpectra:
    """Thinned by taking the tallest point of each stretch, so that no peak is lost."""
    study, mz, heights = context.study, context.study.mz, np.nan_to_num(amplitudes(context))
    assert mz is not None
    members = [context.design.labels == code for code in range(len(study.classes))]
    means = np.array([heights[own].mean(axis=0) for own in members or [slice(None)]])
    stretches = np.array_split(np.arange(len(mz)), min(len(mz), _SPECTRUM_POINTS))
    tallest = means.max(axis=0)
    points = np.union1d([part[tallest[part].argmax()] for part in stretches], panel)
    return MeanSpectra(
        mz=mz[points].tolist(),
        classes=study.classes or ["all samples"],
        means=[[float(f"{height:.4g}") for height in row] for row in means[:, points]],
        chosen=mz[panel].tolist(),
    )
