"""The search beside simpler methods, on the same outer folds."""

import numpy as np
import pandas as pd

from panelforge.core.measure import TITLES, Measure, flatten
from panelforge.methods.outcomes.choice import Choice, difference
from panelforge.tasks.evaluation.conclusion import corrected
from panelforge.tasks.evaluation.setup import Setup
from panelforge.tasks.evaluation.summary import Interval
from panelforge.tasks.evaluation.verdict import Trialled
from panelforge.tasks.search.summary import Baseline, Check


class Comparison:
    def __init__(self, setup: Setup, stage: Trialled, choice: Choice) -> None:
        self.setup, self.stage, self.choice, self.outcome = setup, stage, choice, stage.outcome
        self.size = setup.candidates[choice.chosen].size
        self.baselines = {
            own.name: setup.numbers_of(own)[own.sizes.index(self.size) if own.options.sizes else 0]
            for own in setup.baselines
        }
        """Each one's candidate at the recommended size."""

    def _lead(self, baseline: int, name: str) -> Measure | None:
        """Of the search, allowing for its choice of size."""
        estimates, choice = self.stage.estimates, self.choice
        ours, theirs = choice.statistics.get(name), estimates[baseline].statistics.get(name)
        return difference(estimates[choice.chosen], ours, theirs) if ours and theirs else None

    def performance_table(self) -> pd.DataFrame:
        """`gain` is the search's lead in a split's own measure; the main one's follows."""
        measures, main = corrected(self.stage, self.choice), self.outcome.measure
        rows = [{"pipeline": "search", "size": self.size, **flatten(measures)}]
        for name, at in self.baselines.items():
            measures = self.stage.estimates[at].measures
            for column, measure in (("gain", self.outcome.split_measure), (f"{main}_gain", main)):
                if gain := self._lead(at, measure):
                    measures[column] = gain
            size = self.setup.candidates[at].size
            rows.append({"pipeline": name, "size": size, **flatten(measures)})
        return pd.DataFrame(rows)

    def sizes_table(self) -> pd.DataFrame | None:
        """Of the search at each size, and beside it its baselines' main measure."""
        [pipeline], main = self.setup.contenders, self.outcome.measure
        if len(pipeline.sizes) == 1:
            return None
        measures = [own.measures for own in self.stage.estimates]
        table = pd.DataFrame(
            {"size": size, **flatten(self.outcome.headline_of(own))}
            for size, own in zip(pipeline.sizes, measures, strict=False)
        )
        for own in (own for own in self.setup.baselines if own.options.sizes):
            found = (measures[at].get(main) for at in self.setup.numbers_of(own))
            table[f"{own.name}_{main}"] = [each.value if each else np.nan for each in found]
        return table

    def summaries(self) -> dict[str, Baseline]:
        found = {}
        for name, at in self.baselines.items():
            shown = self.outcome.headline_of(self.stage.estimates[at].measures)
            if gain := self._lead(at, self.outcome.split_measure):
                shown["gain"] = gain
            lead = self._lead(at, self.outcome.measure)
            title = self.setup.candidates[at].pipeline.selector.title
            found[name] = Baseline(title=title, measures=shown, lead=lead and Interval.of(lead))
        return found

    def check_random_panels(self) -> list[Check]:
        at, name = self.baselines["random"], self.outcome.measure
        if (gain := self._lead(at, name)) is None:
            return []
        random = self.stage.estimates[at].measures[name]
        flagged = gain.low <= 0 and random.low > self.outcome.chance
        finding = f"For random panels of the same size, {TITLES[name]} is {random.written(name)}."
        if flagged:
            finding += (
                " That is above chance and not clearly below the search, so this study "
                "cannot show that the chosen features are special."
            )
        return [Check(check="random panels", flagged=flagged, finding=finding, **random._asdict())]
