import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from panelforge.methods.estimators.genetic import GeneticSelector
from tests.steps import classes_of, fold_of, pipeline_of
from tests.studies import planted


@parametrize_with_checks([GeneticSelector(2, generations=8, population=4)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_finds_planted_markers_inside_a_pipeline():
    study = planted(markers=2, effect=3)
    selector = GeneticSelector(4, generations=40, random_state=0)
    steps = make_pipeline(StandardScaler(), selector, SVC(kernel="linear"))
    assert cross_val_score(steps, study.values, study.labels).mean() > 0.9
    assert list(steps.fit(study.values, study.labels)[1].panel_) == [0, 1, 2, 3]


def test_a_fold_of_one_class_still_gives_a_panel():
    study = planted()
    fold = fold_of(study.values, classes_of(study.labels), np.arange(0, 40, 2))
    [panel] = fold.panels(pipeline_of(fold, selector="ga", classifier="svm_ap", sizes=[4]))
    assert len(set(panel.columns)) == 4
