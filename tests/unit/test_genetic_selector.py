import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from panelforge.methods.classifiers.options import ClassifierOptions
from panelforge.methods.estimators.genetic import GeneticSelector
from panelforge.methods.genetic.select import select_panel
from panelforge.methods.resampling.design import Design
from panelforge.methods.streams import Stream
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
    rows = np.arange(0, 40, 2)
    design, options = Design.of(study.labels).take(rows), ClassifierOptions(classifier="svm_ap")
    assert len(select_panel(study.values[rows], design, 4, options, Stream(1))) == 4
