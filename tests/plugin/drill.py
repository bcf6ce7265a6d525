"""A plug-in analysis for fault drills and benchmarks. Put this folder on PYTHONPATH.

Its shards obey files in the folder that DRILL_FOLDER names, so a test can make shard 3 wait
(`hold-3`) or misbehave (`crash-3`) and mend it later, without changing the job.
"""

import os
import resource
import signal
import threading
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import threadpool_info

from panelforge.core.errors import InputError
from panelforge.core.shards import Output, Table
from panelforge.tasks.analysis import Analysis, summed
from panelforge.tasks.spec import AnalysisSpec


class DrillSpec(AnalysisSpec):
    analysis: ClassVar[str] = "drill:Drill"
    shards: int = Field(6, description="How many draws to make.")
    seconds: float = Field(0, description="How long each sleeps.")
    estimate: float = Field(1, description="How long the plan says that each takes.")
    rows: int = Field(3, description="Table rows from each.")
    empty: bool = Field(False, description="Independent shards with no work and no output.")


class Drill(Analysis):
    def plan(self):
        numbers = range(self.spec.shards)
        if self.spec.empty:
            yield from (self.shard("nothing", number) for number in numbers)
            return
        draws = (
            self.shard("draw", number, seconds=self.spec.estimate, number=number)
            for number in numbers
        )
        keys = yield from self.tree(draws)
        yield self.shard("finish", needs=keys)

    def nothing(self, inputs, progress):
        return Output()

    def draw(self, inputs, progress, number):
        if folder := os.environ.get("DRILL_FOLDER"):
            _obey(Path(folder), number, progress)
        time.sleep(self.spec.seconds)
        values = self.context.study.values
        generator = np.random.default_rng([self.context.seed, number])
        sums = generator.random(len(values)) @ values
        rows = {"run": number, "value": generator.random(self.spec.rows) * sums[0]}
        return Output({"sums": sums}, [Table("drill/draws", "records", pd.DataFrame(rows))])

    def finish(self, inputs, progress):
        totals = {"feature": self.context.study.features, "score": summed(inputs)["sums"]}
        summary = {
            "headline": [f"Made {self.spec.shards} draws."],
            "warnings": ["This was only a drill."],
            "threads": max(pool["num_threads"] for pool in threadpool_info()),
        }
        table = Table("drill/totals", "feature_scores", pd.DataFrame(totals))
        return Output(tables=[table], documents={"drill/summary": summary})


def _obey(folder, number, progress):
    def told(order):
        return (folder / f"{order}-{number}").exists()

    with (folder / "starts").open("a") as starts:
        starts.write(f"{number} {os.getpid()}\n")
    while told("hold"):
        progress(f"holding draw {number}")
        time.sleep(0.02)
    while told("deaf"):
        time.sleep(0.02)
    if told("hang"):
        threading.Event().wait()
    if told("crash"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)
    if told("memory"):
        np.empty(1 << 58, np.uint8)
    if told("refuse"):
        raise InputError("This study cannot be drilled.")
