"""What `[validate]` refuses before any work."""

import pytest

from panelforge.core.errors import InputError
from tests.studies import planted, validate


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"train_sizes": [40]}, "from 2 to 38"),
        ({"folds": 41}, "at least 41 samples"),
        ({"scheme": "loo", "folds": 3}, "folds is for kfold"),
        ({"scheme": "batch"}, "two batches"),
        ({"scheme": "holdout"}, "needs one test set"),
        ({"holdout": "sets"}, "Did you mean 'set'"),
        ({"holdout": "set"}, "holdout_values"),
        ({"holdout": "set", "holdout_values": ["a"]}, "train on two classes"),
        ({"repeats": 10**6, "pipelines": [{"sizes": list(range(1, 99))}]}, "the limit is"),
        ({"pipelines": [{"sizes": [201]}]}, "from 200 features"),
        ({"pipelines": [{"selector": "all", "sizes": [3]}]}, "takes no sizes"),
        ({"pipelines": [{"features": ["g1", "TP53"]}]}, "lacks.*TP53"),
        ({"pipelines": [{"name": "../x"}]}, "cannot name a file"),
        ({"pipelines": [{"name": "A"}, {"name": "a"}]}, "more than one pipeline"),
        ({"pipelines": [{"classifier": "cox"}]}, "cannot predict classes"),
        ({"pipelines": [{"classifier": "lasso"}]}, "goes with selector"),
        ({"pipelines": [{"selector": "laso"}]}, "Did you mean 'lasso'"),
        (
            {"pipelines": [{"sizes": ["few"]}]},
            r"^validate.pipelines\[1\].sizes\[1\]: give a whole number, not 'few'$",
        ),
        ({"horizon": 5}, "for a time to an event"),
        ({"specificity": 0.9, "sensitivity": 0.9}, "give one"),
        ({"pipelines": [{"k": 5}]}, "k would have no effect"),
        ({"pipelines": [{"inner_folds": 5}]}, "inner_folds would have no effect"),
        ({"pipelines": [{"threshold": 0}]}, "threshold would have no effect"),
        ({"pipelines": [{"classifier": "os:system"}]}, "unknown classifier"),
        ({"pipelines": [{"classifier": "svm_ava"}]}, "Did you mean 'svm_"),
        ({"pipelines": [{"classifier": "SVC", "parameters": {"C": -1}}]}, "'C' parameter"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(InputError, match=message):
        validate(planted(sample_columns={"set": ["a", "b"] * 20}), **table)
