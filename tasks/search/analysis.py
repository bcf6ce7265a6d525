"""The search's plan and steps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from panelforge.core.shards import Arrays, Output, Progress, Shard, Table
from panelforge.tasks.analysis import Analysis, joined, summed
from panelforge.tasks.search import defaults
from panelforge.tasks.search.findings import Findings
from panelforge.tasks.search.folds import judge_fold
from panelforge.tasks.search.planning import Planner
from panelforge.tasks.search.problems import Problem, pack_islands, problems_per_labelling
from panelforge.tasks.search.runs import convergence_table
from panelforge.tasks.search.spec import SearchSpec
from panelforge.tasks.search.summary import write_up


class SearchAnalysis(Analysis[SearchSpec]):
    _latest: Problem | None = None

    def problem(self, number: int) -> Problem:
        """The latest is kept, because a worker often takes several shards of one in a row."""
        if self._latest is None or self._latest.number != number:
            self._latest = Problem(self.spec, self.context, self.stream, number)
        return self._latest

    def resolve(self) -> SearchSpec:
        spec = defaults.resolve(self.spec, self.context)
        if spec.outer_folds:
            _ = Problem(spec, self.context, self.stream, 1).scaling  # refuses impossible folds
        return spec

    def plan(self) -> Iterator[Shard]:
        planner, true = Planner(self), problems_per_labelling(self.spec)
        shuffled = range(true, true * (1 + self.spec.permutations))
        main = yield from self.tree(planner.cover("panels", range(1)), only="panels")
        folds = yield from self.tree(planner.cover("folds", range(1, true)), only="folds")
        shuffles = yield from self.tree(
            planner.cover("shuffles", shuffled), "join", "null", "shuffles"
        )
        seconds = 2 + 2 * planner.costs.setup
        yield self.shard("finish", needs=main + folds + shuffles, seconds=seconds, folds=len(folds))

    def evolve(
        self,
        inputs: Sequence[Arrays],
        progress: Progress,
        problem: int,
        runs: list[int],
        islands: list[int],
        epochs: list[int],
    ) -> Output:
        advance, stretch = self.problem(problem).evolve, (range(*islands), range(*epochs))
        return Output(
            pack_islands({run: advance(inputs, run, *stretch, progress) for run in range(*runs)})
        )

    def conclude(self, inputs: Sequence[Arrays], progress: Progress, **stretch: Any) -> Output:
        """The last epochs, after which only the elites matter."""
        islands, elites = (
            self.evolve(inputs, progress, **stretch).arrays,
            np.s_[:, self.spec.population :],
        )
        return Output(
            {**islands, "panels": islands["panels"][elites], "losses": islands["losses"][elites]}
        )

    def panels(self, inputs: Sequence[Arrays], progress: Progress, problems: list[int]) -> Output:
        """The search on all samples."""
        problem = self.problem(problems[0])
        outcomes = problem.outcomes(inputs, progress)
        scores = []
        for run, outcome in enumerate(outcomes):
            progress(f"scoring run {run + 1}")
            scores.append(problem.search_score(outcome.best))
        final = problem.search.final_panel(outcomes, self.spec.final)
        arrays = {
            "panels": np.array([outcome.best for outcome in outcomes]),
            "scores": np.array(scores),
            "final": final,
            "final_score": np.array(problem.search_score(final)),
            "evaluations": np.array(sum(outcome.evaluations for outcome in outcomes)),
        }
        return Output(
            arrays, [Table("search/convergence", "records", convergence_table(problem, outcomes))]
        )

    def folds(self, inputs: Sequence[Arrays], progress: Progress, problems: list[int]) -> Output:
        total: list[Arrays] = []
        frames = []
        for problem in map(self.problem, range(*problems)):
            counts, rows = judge_fold(problem, problem.outcomes(inputs, progress))
            total = [summed([*total, counts])]
            frames.append(rows)
        return Output(total[0], [Table("search/predictions", "predictions", pd.concat(frames))])

    def shuffles(self, inputs: Sequence[Arrays], progress: Progress, problems: list[int]) -> Output:
        rows = []
        for problem in map(self.problem, range(*problems)):
            outcomes = problem.outcomes(inputs, progress)
            final = problem.search.final_panel(outcomes, self.spec.final)
            right, score = 0, 0.0
            if problem.split:
                calls = problem.held_out_calls(final).predicted
                right = int((calls == problem.design.labels[problem.test]).sum())
            else:
                score = problem.search_score(final)
            rows.append((right, score, sum(outcome.evaluations for outcome in outcomes)))
        columns = zip(("right", "score", "evaluations"), zip(*rows, strict=True), strict=True)
        return Output({name: np.array(column) for name, column in columns})

    def finish(self, inputs: Sequence[Arrays], progress: Progress, folds: int) -> Output:
        outer, shuffled = inputs[1 : 1 + folds], inputs[1 + folds :]
        findings = Findings(
            self.problem(0),
            inputs[0],
            summed(outer) if outer else {},
            joined(shuffled) if shuffled else {},
            progress,
        )
        return write_up(findings)
