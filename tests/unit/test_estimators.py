import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from panelforge.methods.estimators import classifiers, selectors
from panelforge.methods.estimators.preprocessor import Preprocessor
from tests.studies import compute, planted


@parametrize_with_checks(
    [
        classifiers.DLDA(),
        classifiers.LDA(),
        classifiers.Logistic(),
        classifiers.Lasso(2),
        classifiers.Lasso(inner_folds=3),
        classifiers.MLHD(),
        classifiers.ShrunkenCentroids(),
        classifiers.SVM(),
        classifiers.SVM(multiclass="ap", kernel="rbf"),
        classifiers.WeightedVoting(),
        classifiers.KNN(),
        classifiers.ClusterMap(),
        selectors.UnivariateSelector(2),
        selectors.RFESelector(2),
        selectors.LassoSelector(2),
        selectors.FixedSelector(),
        Preprocessor(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_makes_the_calls_of_a_job():
    study = planted(effect=0.8)
    x, y = pd.DataFrame(study.values, study.samples, study.features), np.array(study.labels)
    results = compute(
        study,
        preprocess={"top_variance": 100},
        validate={"repeats": 1, "pipelines": [{"sizes": [8], "classifier": "svm_ova"}]},
    )
    steps = make_pipeline(
        Preprocessor(top_variance=100), selectors.UnivariateSelector(8), classifiers.SVM()
    ).set_output(transform="pandas")
    for _, calls in results.table("validate/predictions").groupby("split"):
        test = x.index.isin(calls["sample"])
        steps.fit(x[~test], y[~test])
        assert list(steps.predict(x[test])) == list(calls["predicted"])
        margins = np.abs(steps.decision_function(x[test]))
        assert margins == pytest.approx(calls["confidence"].to_numpy())
    panel = results.documents["validate/models/t-svm_ova"]["features"]
    assert set(steps.fit(x, y)[:-1].get_feature_names_out()) == set(panel)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        ({"selector": "all", "classifier": "lda"}, [classifiers.LDA()]),
        (
            {"selector": "all", "classifier": "logistic", "c": 0.1, "equal_classes": True},
            [classifiers.Logistic(c=0.1, equal_classes=True)],
        ),
        ({"selector": "lasso", "sizes": [6]}, [classifiers.Lasso(6)]),
        (
            {"selector": "lasso", "sizes": [6], "l1_ratio": 0.5, "classifier": "dlda"},
            [selectors.LassoSelector(6, l1_ratio=0.5), classifiers.DLDA()],
        ),
    ],
    ids=["lda", "logistic", "lasso", "lasso-dlda"],
)
def test_linear_estimators_make_the_calls_of_a_job(classes, keys, steps):
    study = planted(samples=41, features=60, classes=classes, effect=0.8)
    x, y = study.values, np.array(study.labels)
    results = compute(study, validate={"repeats": 1, "pipelines": [keys]})
    table, pipeline = results.table("validate/predictions"), make_pipeline(Preprocessor(), *steps)
    assert len(table) == 41
    for _, calls in table.groupby("split"):
        test = np.isin(study.samples, calls["sample"])
        assert list(pipeline.fit(x[~test], y[~test]).predict(x[test])) == list(calls["predicted"])
