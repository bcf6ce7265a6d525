"""What every selector and model must do. A new one is tested as soon as it is registered."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelforge.methods.classifiers import registry as models
from panelforge.methods.classifiers.base import Predictor
from panelforge.methods.options import StepOptions
from panelforge.methods.outcomes.survival import Survival
from panelforge.methods.outcomes.values import Values
from panelforge.methods.pipelines.evaluate import (
    TrainingSets,
    Trial,
    evaluate,
    evaluate_fold,
    may_stack,
)
from panelforge.methods.selectors import registry as selectors
from panelforge.methods.steps import Shape
from tests.steps import classes_of, fold_of, pipeline_of, selector_of

SELECTORS = {name: selectors.selector_class(name) for name in selectors.BUILT_IN}
MODELS = {name: models.model_class(name) for name in models.BUILT_IN}
SIZES = [1, 3, 8]


def keys_for(selector, model=None):
    keys = {"selector": selector, "classifier": model}
    if "features" in SELECTORS[selector].keys:
        keys["features"] = ["g5", "g0", "g2"]
    return keys | ({"sizes": SIZES} if SELECTORS[selector].takes_sizes else {})


def every_use():
    """Each selector with its usual model, and each model after a selection and without one."""
    for name, selector in SELECTORS.items():
        for kind in selector.outcomes:
            yield kind, keys_for(name)
            if selector.takes_sizes and selector.sizes is None:
                yield kind, {"selector": name}
        if "per_classifier" in selector.keys:
            for model in (model for model in MODELS if MODELS[model].binary):
                yield "classes", keys_for(name, model) | {"per_classifier": True}
    for name, model in MODELS.items():
        for kind in () if model.needs_own_fit else model.outcomes:
            yield from ((kind, keys_for(selector, name)) for selector in ("t", "all"))


def outcome_of(kind, labels):
    if kind == "classes":
        return classes_of(labels)
    return Values(1.0 * labels) if kind == "value" else Survival(1.0 + labels, labels != 1, 2.0)


def degenerate_folds(kind):
    random = np.random.default_rng(0)
    labels, most = np.arange(18) % 3, np.arange(15)
    x = random.normal(size=(18, 12)) + labels[:, None]
    awkward = np.column_stack([np.full(18, 0.1), labels, x[:, 2], x[:, 2], x[:, 4:]])
    gaps = np.where(random.random(x.shape) < 0.3, np.nan, x)
    gaps[:15, 0] = gaps[4] = gaps[17] = np.nan
    terms = np.column_stack([np.ones(18), labels, gaps[:, 1]])
    cases = {
        "constant, perfect and repeated features": (awkward, labels, most),
        "nothing varies": (np.full(x.shape, 0.1), labels, most),
        "gaps": (gaps, labels, most),
        "a class is absent": (x, labels, most[labels[:15] != 0]),
        "one class, with events": (x, labels, most[labels[:15] == 0]),
        "one class, without events": (x, labels, most[labels[:15] == 1]),
        "two samples a class": (x, labels, np.arange(6)),
        "two samples in each of two classes": (x, np.arange(18) % 2, np.arange(4)),
        "one sample a class": (x, labels, np.arange(3)),
        "samples alike but for their class": (x[np.arange(18) // 3], labels, most),
        "constant, perfect and missing covariates": (x, labels, most, terms),
    }
    for case, (values, codes, *rest) in cases.items():
        yield case, fold_of(values, outcome_of(kind, codes), *rest)


def named(value):
    return "-".join(f"{part}" for part in value.values()) if isinstance(value, dict) else value


USES = pytest.mark.parametrize(("kind", "keys"), list(every_use()), ids=named)


@USES
def test_degenerate_data_give_sound_panels_and_finite_predictions(kind, keys):
    for case, fold in degenerate_folds(kind):
        pipeline, outcome = pipeline_of(fold, **keys), fold.everyone.outcome
        present = outcome.take(fold.train).compact()[1]
        for size, panel in zip(pipeline.sizes, fold.panels(pipeline), strict=True):
            own = panel.by_classifier
            for columns in [panel.columns] if own is None else panel.columns[own]:
                assert 1 <= len(set(columns)) == len(columns) <= size, case
                assert 0 <= columns.min() <= columns.max() < 12, case
            model = fold.fit(pipeline, panel)
            model.fitted.model.check(len(model.scaling.features))
            found = model.predict(fold.profiles.values, np.arange(18)).arrays()
            scores = found.pop("scores")
            assert scores.shape == (18, outcome.outputs), case
            assert np.isfinite(scores[:, present]).all(), case
            assert np.isneginf(np.delete(scores, present, axis=1)).all(), case
            assert all(np.isfinite(array).all() for array in found.values()), case
            assert set(found.get("predicted", ())) <= {-1, *present}, case


@USES
def test_a_step_describes_itself_and_its_cost(kind, keys):
    _, fold = next(degenerate_folds(kind))
    pipeline = pipeline_of(fold, **keys)
    for text in (pipeline.title, pipeline.words):
        assert not any(stray in text for stray in ("{", "}", "None"))
    assert {*pipeline.selector.keys, *pipeline.model.keys} <= set(StepOptions.model_fields)
    outputs = fold.everyone.outcome.outputs
    small, large = (pipeline.seconds(Shape(n, 10 * n, outputs, 8)) for n in (20, 500))
    assert 0 < small < large < np.inf


STACKED_SELECTORS = [
    name for name in SELECTORS if "features" in keys_for(name) or selector_of(name).ranks_splits
]
STACKED_MODELS = [
    name
    for name, model in MODELS.items()
    if model.call_stack.__func__ is not Predictor.call_stack.__func__
]
OTHER_MODELS = [
    name
    for name, model in MODELS.items()
    if "classes" in model.outcomes and not model.needs_own_fit and name not in STACKED_MODELS
]


@pytest.mark.parametrize("selector", STACKED_SELECTORS)
@pytest.mark.parametrize("impute", ["mean", "median", "low", "high"])
@settings(max_examples=15)
@given(
    seed=st.integers(0, 10_000),
    classes=st.integers(2, 5),
    features=st.sampled_from([12, 256, 601]),
    gaps=st.sampled_from([0.0, 0.02, 0.2]),
    transform=st.sampled_from(["none", "log2"]),
    top_variance=st.sampled_from([None, 10]),
    standardize=st.booleans(),
    other=st.sampled_from(OTHER_MODELS),
)
def test_many_splits_at_once_equal_one_at_a_time(
    selector, impute, seed, classes, features, gaps, transform, top_variance, standardize, other
):
    random, rows = np.random.default_rng(seed), np.arange(33)
    labels = random.permutation(rows % classes)
    raw = random.lognormal(labels[:, None] / 4, size=(33, features)) - 0.2
    raw[random.random(raw.shape) < gaps] = np.nan
    raw[:, 0] = 5.0
    if seed % 2:
        raw[:, 1] = labels + 1
    recipe = {"transform": transform, "top_variance": top_variance, "standardize": standardize}
    fold = fold_of(raw, classes_of(labels), rows, impute=impute, **recipe)
    trains = np.array([rows < 24, labels != 1, rows != 4, labels == 0, labels != 0])
    sets = TrainingSets(fold.raw, fold.everyone, trains, [fold.stream] * len(trains))
    assert may_stack(sets.profiles, sets.samples)
    for model in (*STACKED_MODELS, other):
        pipeline = pipeline_of(fold, **keys_for(selector, model))
        trials, constant = evaluate(sets, [pipeline])
        folds = [replace(fold, train=np.flatnonzero(train)) for train in trains]
        plain = [evaluate_fold(own, pipeline, np.delete(rows, own.train)) for own in folds]
        assert list(constant) == [own.constant for own in folds]
        for trial, parts in zip(trials, zip(*plain, strict=True), strict=True):
            expected = Trial.join(parts)
            assert list(trial.lengths) == list(expected.lengths)
            assert list(trial.columns) == list(expected.columns)
            ours, theirs = trial.predictions, expected.predictions
            assert ours.scores == pytest.approx(theirs.scores, rel=1e-6, abs=1e-5)
            assert ours.confidence == pytest.approx(theirs.confidence, abs=1e-5)
            # Rounding may settle a true tie, such as a gap filled midway between two classes.
            for row in np.flatnonzero(ours.predicted != theirs.predicted):
                calls = [ours.predicted[row], theirs.predicted[row]]
                assert min(calls) >= 0
                assert np.ptp(theirs.scores[row, calls]) < 1e-9
