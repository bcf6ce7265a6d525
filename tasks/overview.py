"""The study as the analyses that hold nothing out see it: filtered once, on all samples."""

from dataclasses import replace

import numpy as np

from panelforge.methods.preprocess.scaling import Scaling, learn_scaling
from panelforge.tasks.context import Context


def scaling_of_all(context: Context) -> Scaling:
    """Reads no labels, so a permutation test need not repeat it."""
    return learn_scaling(context.profiles, np.arange(len(context.study.samples)))


def count_kept(context: Context) -> int:
    """How many features pass the filters. Raises InputError when none does."""
    recipe = context.recipe
    if replace(recipe, top_variance=None).filters:
        return len(scaling_of_all(context).features)
    measured = len(context.study.features)
    return min(measured, recipe.top_variance or measured)
