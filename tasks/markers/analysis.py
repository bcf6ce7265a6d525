"""Plan the permutations as shards, add up their counts, and write the results."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from panelforge.core.errors import InputError
from panelforge.core.shards import Arrays, Output, Progress, Shard, Table
from panelforge.tasks.analysis import Analysis, batches, shard_seconds, summed
from panelforge.tasks.markers.classic import ClassicScreen
from panelforge.tasks.markers.figures import figures
from panelforge.tasks.markers.modelled import ClassScreen, TimeScreen, ValueScreen
from panelforge.tasks.markers.screen import Screen
from panelforge.tasks.markers.spec import MarkersSpec, MarkerStatistic
from panelforge.tasks.markers.tables import MarkerTables
from panelforge.tasks.markers.wording import summarize

_SCREENS: dict[str, type[Screen]] = {
    "moderated_t": ClassScreen,
    "moderated_f": ClassScreen,
    "cox": TimeScreen,
    "linear": ValueScreen,
}
_OUTCOMES = {"classes": "classes", "time": "a time to an event", "value": "a measured value"}
_MOST_HYPOTHESES = 20_000_000
_MOST_RANKS_IN_ALL = 25_000
_MOST_SECONDS = 3e6
_SECONDS_TO_READ = 1.5e-8
_LONGEST_COUNT = 8.0


class Markers(Analysis[MarkersSpec]):
    @property
    def _default(self) -> MarkerStatistic:
        study = self.context.study
        if study.times is not None:
            return "cox"
        if study.responses is not None:
            return "linear"
        return "moderated_t" if len(study.classes) == 2 else "moderated_f"

    @cached_property
    def _screen(self) -> Screen:
        statistic = self.spec.statistic or ("s2n" if self.spec.sd_floor else self._default)
        kind = _SCREENS.get(statistic, ClassicScreen)
        return kind(self.context, self.spec.replace(statistic=statistic), self.stream)

    def resolve(self) -> MarkersSpec:
        screen, outcome = self._screen, _SCREENS[self._default].outcome
        if self.spec.sd_floor and screen.spec.statistic != "s2n":
            raise InputError('markers.sd_floor applies only to statistic = "s2n".')
        if screen.outcome != outcome:
            raise InputError(
                f'markers.statistic = "{screen.spec.statistic}" is for '
                f"{_OUTCOMES[screen.outcome]}. "
                f'For {_OUTCOMES[outcome]}, leave it out or use "{self._default}".'
            )
        screen.check()
        self._require_bounded()
        return screen.spec

    def _require_bounded(self) -> None:
        screen = self._screen
        contrasts, features = screen.contrasts, len(screen.measurements)
        if contrasts * features > _MOST_HYPOTHESES:
            raise InputError(
                f"markers: {contrasts:,} classes × {features:,} features is more than "
                f"{_MOST_HYPOTHESES:,} tests. Use the default statistic or preprocess.top_variance."
            )
        if contrasts * self.spec.ranks > _MOST_RANKS_IN_ALL:
            most = _MOST_RANKS_IN_ALL // contrasts
            raise InputError(f"markers.ranks: at most {most} with {contrasts} classes.")
        if self._units * screen.seconds_each > _MOST_SECONDS:
            raise InputError(
                f"markers.permutations: at most {_MOST_SECONDS / screen.seconds_each:,.0f} "
                "for a study of this size, which is already a month on one core."
            )

    @property
    def _units(self) -> int:
        return min(self._screen.shuffles.total, self.spec.permutations)

    def plan(self) -> Iterator[Shard]:
        screen = self._screen
        features, each = len(screen.measurements), screen.seconds_each
        reading = _SECONDS_TO_READ * screen.expected_columns * len(self.context.study.samples)
        # Each shard stores a count for every hypothesis, and in a large study lays the matrix out
        # again, so it must do enough besides.
        seconds, least = self._units * each, max(4 * reading, 1e-5 * features * screen.contrasts)
        length = max(shard_seconds(seconds), min(least, _LONGEST_COUNT))
        count = min(self._units, max(round(seconds / length), 1 + (seconds > 4 * reading + 1)))
        edges = [self._units * number // count for number in range(count + 1)]
        leaves = (
            self._run("count", number, run, len(run) * each + (1 if number else 3) * reading)
            for number, run in enumerate(starmap(range, pairwise(edges)))
        )
        keys = yield from self.tree(leaves, step="merge")
        merged = len(keys)
        if screen.parts_to_fit:
            for number, run in enumerate(batches(screen.parts_to_fit, screen.seconds_to_fit)):
                yield (shard := self._run("fit", number, run, len(run) * screen.seconds_to_fit))
                keys.append(shard.key)
        seconds = 1e-6 * features * screen.contrasts + reading / 3
        yield self.shard("finish", needs=keys, seconds=seconds, merged=merged)

    def _run(self, step: str, number: int, run: range, seconds: float) -> Shard:
        return self.shard(step, number, seconds=seconds, start=run.start, stop=run.stop)

    def count(self, inputs: Sequence[Arrays], progress: Progress, start: int, stop: int) -> Output:
        def report(share: float) -> None:
            progress(f"{int(share * (stop - start)):,} of {stop - start:,} permutations")

        return Output(self._screen.test.count(range(start, stop), report))

    def fit(self, inputs: Sequence[Arrays], progress: Progress, start: int, stop: int) -> Output:
        return Output(self._screen.fit(range(start, stop), progress))

    def merge(self, inputs: Sequence[Arrays], progress: Progress) -> Output:
        counts = [{name: part[name] for name in part if name != "best"} for part in inputs]
        return Output({**summed(counts), "best": np.concatenate([p["best"] for p in inputs])})

    def finish(self, inputs: Sequence[Arrays], progress: Progress, merged: int) -> Output:
        screen = self._screen
        screen.test.release()
        counts = self.merge(inputs[:merged], progress).arrays
        found = MarkerTables(screen, screen.scores(counts, inputs[merged:]), counts)
        tables = [Table(f"{self.name}/markers", "feature_scores", found.markers())]
        if self.spec.ranks:
            tables.append(Table(f"{self.name}/ranks", "records", found.ranks()))
        models = {f"figures/{name}": figure for name, figure in figures(found).items()}
        documents = {
            f"{self.name}/{name}": model.model_dump(mode="json", exclude_unset=True)
            for name, model in (models | {"summary": summarize(found)}).items()
        }
        return Output(tables=tables, documents=documents)
