"""What a finished search shows, as tables and figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from panelforge.core.errors import InputError
from panelforge.core.shards import Arrays, Document, Progress
from panelforge.methods.arrays import Ints
from panelforge.methods.classifiers.base import NEW_CLUSTER
from panelforge.methods.clustering.subtypes import ClassSubtypes, find_subtypes
from panelforge.methods.comparison import compare
from panelforge.methods.measures import Estimate, Measure, flatten
from panelforge.methods.tally import Tally
from panelforge.tasks.locking import lock
from panelforge.tasks.model import LockedModel, Prediction
from panelforge.tasks.search import annotation, checks, runs
from panelforge.tasks.search.folds import RANDOM_PANELS, tallies_of
from panelforge.tasks.search.problems import Problem, problems_per_labelling
from panelforge.tasks.search.subgroups import calls_by_subgroup

BASELINES = ("rfe", "filter", "all", "random")


@dataclass
class Findings:
    problem: Problem
    main: Arrays
    outer: Arrays
    shuffled: Arrays
    progress: Progress

    def __post_init__(self) -> None:
        self.spec, self.context = self.problem.spec, self.problem.context
        self.study, self.search = self.context.study, self.problem.search
        self.panels = [self.search.unpadded(panel) for panel in self.main["panels"]]
        self.final: Ints = self.main["final"]
        self.columns: Ints = self.problem.scaling.features[self.final]
        self.union: Ints = np.unique(np.concatenate([*self.panels, self.final]))
        tallies = tallies_of(self.outer).items()
        self.estimates = {name: Estimate(self.context.design, tally) for name, tally in tallies}
        self.held_out = self.estimates.get("search")

    def gain_over(self, baseline: str) -> Measure:
        ours = self.estimates["search"]
        if baseline == "random":  # each call is set against that of every random panel
            repeated = {name: RANDOM_PANELS * own for name, own in ours.tally.arrays().items()}
            ours = Estimate(ours.design, Tally(**repeated))
        return compare(ours, self.estimates[baseline])

    def performance(self) -> pd.DataFrame:
        """`gain` is the search's accuracy less the row's, with a paired interval."""
        rows = []
        for name in ("search", *BASELINES):
            measures = self.estimates[name].measures(self.context.positive)
            gain = {} if name == "search" else {"gain": self.gain_over(name)}
            size = self.search.features if name == "all" else len(self.final)
            rows.append({"pipeline": name, "size": size, **flatten(measures | gain)})
        return pd.DataFrame(rows)

    def sizes(self) -> pd.DataFrame | None:
        rows = [
            {"size": int(name.split()[1]), **flatten({"accuracy": estimate.accuracy})}
            for name, estimate in self.estimates.items()
            if name.startswith("size ")
        ]
        return pd.DataFrame(rows).sort_values("size") if rows else None

    @cached_property
    def features(self) -> pd.DataFrame:
        """The union of the runs' panels, the final panel first."""
        counts = np.bincount(np.concatenate(self.panels), minlength=self.search.features)
        p = runs.at_least_by_chance(counts, len(self.panels), counts.mean() / len(self.panels))
        columns, folds = self.problem.scaling.features[self.union], self.spec.outer_folds
        chosen = self.outer["chosen"][columns] if folds else np.zeros(len(columns))
        in_panel = np.isin(self.union, self.final)
        table = pd.DataFrame(
            {
                "feature": [self.study.features[column] for column in columns],
                "in_panel": in_panel,
                "count": counts[self.union],
                "frequency": counts[self.union] / len(self.panels),
                "p": p[self.union],
                "fdr": stats.false_discovery_control(p)[self.union],
                "fold_frequency": chosen / (folds * self.spec.outer_repeats or np.nan),
            },
            index=columns,
        )
        order = np.lexsort((-chosen, -counts[self.union], ~in_panel))
        return annotation.annotate(table, columns, self.study).iloc[order]

    def enrichment(self) -> pd.DataFrame | None:
        eligible = self.problem.scaling.features
        chosen = {"panel": self.columns, "union": eligible[self.union]}
        return annotation.enrichment(self.study, chosen, eligible) if self.study.gene_sets else None

    @cached_property
    def null(self) -> pd.DataFrame | None:
        """A row per shuffle of the labels."""
        if not self.shuffled:
            return None
        shape = (self.spec.permutations, problems_per_labelling(self.spec))
        tested = len(self.study.samples) * self.spec.outer_repeats if self.held_out else np.nan
        return pd.DataFrame(
            {
                "permutation": np.arange(1, shape[0] + 1),
                "accuracy": self.shuffled["right"].reshape(shape).sum(axis=1) / tested,
                "search_score": self.shuffled["score"].reshape(shape)[:, 0],
            }
        )

    def null_p(self, column: str, observed: float) -> float | None:
        if self.null is None:
            return None
        return float(((self.null[column] >= observed - 1e-12).sum() + 1) / (len(self.null) + 1))

    @cached_property
    def model(self) -> Document:
        provenance = {"analysis": "search", "search_score": float(self.main["final_score"])}
        if self.held_out:
            provenance |= flatten({"accuracy": self.held_out.accuracy})
        scaling, fitted = self.problem.scaling.take(self.final), self.problem.fit(self.final)
        return lock(self.context, scaling, fitted, name="search", provenance=provenance)

    @cached_property
    def cohort(self) -> Prediction | InputError | None:
        """The locked model's calls on the second cohort, or why it made none."""
        if self.study.holdout is None:
            return None
        try:
            return LockedModel(self.model).predict(self.study.holdout)
        except InputError as refusal:  # it must not cost the user the finished search
            return refusal

    @cached_property
    def subgroups(self) -> tuple[pd.DataFrame, Document | None] | None:
        """Of the second cohort if there is one, else of each sample's commonest held-out call."""
        if isinstance(self.cohort, Prediction) and self.study.holdout:
            fresh = ~self.cohort.calls["in_training"].to_numpy()
            calls = self.cohort.calls["predicted"].where(fresh, "")
            return calls_by_subgroup(self.spec, self.study, self.study.holdout, list(calls))
        if self.held_out is None or self.cohort is not None:
            return None
        names = np.array([*self.study.classes, NEW_CLUSTER])
        commonest = names[self.held_out.tally.calls.argmax(axis=1)]
        return calls_by_subgroup(self.spec, self.study, self.study, commonest.tolist())

    @cached_property
    def checks(self) -> list[Document]:
        stream = self.problem.root.child("checks")
        found = checks.check_handling(self.spec, self.context, stream)
        if self.study.spectra:
            found = checks.check_noise(self.context, stream, self.progress) + found
        if self.held_out:
            random, gain = self.estimates["random"].accuracy, self.gain_over("random")
            flagged = gain.low <= 0 and random.low > self.held_out.chance()["majority"]
            finding = f"Random panels of the same size score {random}."
            if flagged:
                finding += (
                    " That is above chance and not clearly below the search, so this study "
                    "cannot show that the chosen features are special."
                )
            found.append(checks.check("random panels", flagged, finding, **random._asdict()))
        return found

    @cached_property
    def subtypes(self) -> list[ClassSubtypes]:
        if not self.spec.subtypes:
            return []
        x, stream = self.search.x.take(self.union, axis=1), self.problem.root.child("subtypes")
        return find_subtypes(x, self.search.design, stream, self.progress)

    def subtypes_table(self) -> pd.DataFrame | None:
        """Subtypes count from 1; an outlier has none, and an undivided class has no stability."""
        rows = [
            (
                self.study.samples[row],
                self.study.classes[found.code],
                subtype + 1 if subtype >= 0 else None,
                found.stability[subtype] if subtype >= 0 and len(found.stability) else np.nan,
                np.nan if found.p is None else found.p,
            )
            for found in self.subtypes
            for row, subtype in zip(found.samples, found.subtypes, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["sample", "class", "subtype", "stability", "p"])
        return table.astype({"subtype": "Int64"}) if rows else None
