"""The statistics that look at one feature alone: t, Welch, S2N, F, Wilcoxon and paired t."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from panelforge.core.errors import InputError
from panelforge.core.shards import Arrays
from panelforge.methods.arrays import Bools, Floats
from panelforge.methods.markers.effects import ClassMoments
from panelforge.methods.markers.max_t import Counts
from panelforge.methods.markers.statistics import (
    Contrasts,
    Statistic,
    centre_pairs,
    fewest_values,
    pair_up,
    paired_design,
)
from panelforge.methods.resampling.design import Design, cramers_v
from panelforge.methods.resampling.permutations import Labellings
from panelforge.tasks.markers.screen import Note, Scores, Screen, require_shuffles

_CONFOUNDED = 0.3


class ClassicScreen(Screen):
    @property
    def _paired(self) -> bool:
        return self.spec.statistic == "paired"

    def check(self) -> None:
        super().check()
        if self._paired:
            self._require_pairs()
        require_shuffles(self.shuffles.total)

    def _require_pairs(self) -> None:
        design = self.context.design
        if design.n_classes != 2:
            raise InputError(
                f'markers.statistic = "paired" compares two classes, not {design.n_classes}. '
                "Choose two with data.classes."
            )
        pairs = design.classes_by(design.groups).all(axis=1).sum()
        if pairs < 2:
            raise InputError(
                'markers.statistic = "paired" needs at least two groups that hold both classes, '
                f"and found {pairs}. Name the column of pairs, such as the patient, in data.group."
            )

    @cached_property
    def _design(self) -> Design:
        return paired_design(self.context.design)[0] if self._paired else self.context.design

    @cached_property
    def shuffles(self) -> Labellings:
        return Labellings.of(self._design)

    @property
    def seconds_each(self) -> float:
        design = self._design
        added = len(design) / 4 if design.n_classes == 2 else len(design)
        return (
            1e-10 * len(self.measurements) * (added + 15 * self.contrasts)
            + 3e-8 * len(design)
            + 3e-6
        )

    @cached_property
    def _values(self) -> Floats:
        """What effects are measured on; for the paired test, a row for each side of a pair."""
        values = self.measurements.read(np.arange(len(self.measurements)))
        return pair_up(values, paired_design(self.context.design)[1]) if self._paired else values

    @cached_property
    def hypotheses(self) -> Contrasts:
        design, statistic = self._design, cast(Statistic, self.spec.statistic)
        values = centre_pairs(self._values) if self._paired else self._values
        return Contrasts(values, design.labels, design.n_classes, statistic, self.spec.sd_floor)

    @property
    def class_names(self) -> list[str]:
        return [""] if self.joint else super().class_names

    def scores(self, counts: Counts, fitted: Sequence[Arrays]) -> Scores:
        significance = self.test.significance(counts)
        statistic = self.hypotheses.scores(self.test.squares)
        if self.context.positive == 0 and not self.joint:
            statistic = 0.0 - statistic
        moments = ClassMoments.of(self._values, self._design.labels, self._design.n_classes)
        effects, too_few = self._overall(moments) if self.joint else self._against_rest(moments)
        constant = np.fmax.reduce(self._values) == np.fmin.reduce(self._values)
        statistic[too_few] = np.nan
        return Scores(
            strength=np.abs(statistic),
            columns={"statistic": statistic, **vars(significance), **effects},
            classes=np.arange(len(statistic))[:, None],
            signs=statistic * (not self.joint),
            notes=np.where(too_few, Note.TOO_FEW, constant * Note.CONSTANT),
        )

    def _against_rest(self, own: ClassMoments) -> tuple[dict[str, Any], Bools]:
        rest, contrasts, positive = own.rests(), self.hypotheses, self.context.positive
        sizes = own.cohens_d(rest)
        if self._paired:
            halves = ClassMoments.of(contrasts.values, contrasts.labels, 2)
            sizes = halves.cohens_d(halves.rests()) / 2  # the mean difference over its SD
        counts = own.counts + rest.counts
        too_few = np.minimum(own.counts, rest.counts) < fewest_values(contrasts.statistic)
        rows = slice(None) if positive is None else slice(positive, positive + 1)
        effects = {
            "effect": (own.means - rest.means)[rows],
            "effect_size": sizes[rows],
            "mean_class": own.means[rows],
            "mean_rest": rest.means[rows],
            "n": counts[rows].astype(np.int64),
        }
        return effects, (too_few | (counts < 3))[rows]

    def _overall(self, moments: ClassMoments) -> tuple[dict[str, Any], Bools]:
        highest = np.nan_to_num(moments.means, nan=-np.inf).argmax(axis=0)
        counts, present = moments.counts.sum(axis=0), (moments.counts > 0).sum(axis=0)
        effects = {
            "effect": np.fmax.reduce(moments.means) - np.fmin.reduce(moments.means),
            "effect_size": moments.eta_squared(),
            "highest_class": np.array(self.context.study.classes, dtype=object)[highest],
            "n": counts.astype(np.int64),
        }
        return effects, ((present < 2) | (counts <= present))[None]

    def warnings(self) -> list[str]:
        design, warnings = self.context.design, []
        if (confounding := cramers_v(design.classes_by(design.batches))) >= _CONFOUNDED:
            warnings.append(
                f"Class and batch go together (Cramér’s V {confounding:.2f}). The p-values "
                "allow for that, but the effects and the ranking may owe something to the batch."
            )
        by_group = design.classes_by(design.groups)
        if self._paired and (unpaired := int(by_group[~by_group.all(axis=1)].sum())):
            warnings.append(
                f"The paired test uses {len(self._design) // 2:,} pairs and leaves out "
                f"{unpaired:,} of {len(design):,} samples, whose group holds only one class."
            )
        if self.context.study.covariates:
            warnings.append(
                f'markers.statistic = "{self.spec.statistic}" does not allow for the covariates. '
                "The default statistic does."
            )
        return warnings
