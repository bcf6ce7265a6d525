"""The commands that take a matrix and flags in place of a job file."""

from collections.abc import Mapping
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from panelforge.client.cli import flags
from panelforge.client.cli.running import run_job
from panelforge.client.spec_flags import Flag, flags_for, job_tables, tables_from
from panelforge.formats.spec import DataSpec, ReadOptions
from panelforge.scheduler.settings import Settings
from panelforge.tasks import registry
from panelforge.tasks.spec import JobSpec

Matrix = Annotated[
    Path, Argument(metavar="MATRIX", help="The matrix file, or a folder or archive of spectra.")
]
Seed = Annotated[int, Option("--seed", metavar="N", help="Fixes every random choice.")]

DATA_FLAGS = flags_for({"data": ReadOptions})
EVERYDAY = ("samples", "label", "positive", "group", "batch", "classes", "where")
_PANEL_ORDER = {"Study": 0, "Preprocess": 2, "Reading and annotation": 3}
"""An analysis's own flags are at 1."""


def _panel(flag: Flag) -> str:
    if flag.place[0] == "data":
        return "Study" if flag.name in EVERYDAY else "Reading and annotation"
    return " ".join(flag.place[:-1]).capitalize()


def with_flags(command: flags.Command, generated: list[Flag]) -> flags.Command:
    """Give a function flags, which reach it through its `**` parameter."""
    own = signature(command).parameters.values()
    fixed = [item for item in own if item.kind is not Parameter.VAR_KEYWORD]
    ordered = sorted(generated, key=lambda flag: _PANEL_ORDER.get(_panel(flag), 1))
    return flags.declare(command, [*fixed, *(flag.parameter(_panel(flag)) for flag in ordered)])


def data_from(matrix: Path, given: Mapping[str, Any]) -> DataSpec:
    table = tables_from(DATA_FLAGS, given)["data"]
    return DataSpec.parse({"matrix": matrix, **table}, table="data")


def _command(analysis: str) -> flags.Command:
    generated = flags_for(job_tables(analysis))

    @flags.with_settings(workers=flags.Workers)
    def command(
        matrix: Matrix,
        out: flags.Out = flags.RESULTS,
        name: flags.Name = None,
        seed: Seed = 1,
        *,
        settings: Settings,
        fresh: flags.Fresh = False,
        dry_run: flags.DryRun = False,
        queue: flags.Queue = None,
        priority: flags.Priority = None,
        **given: Any,
    ) -> None:
        tables = tables_from(generated, given)
        del tables["data"]
        spec, data = JobSpec.parse({"seed": seed, "name": name, **tables}), data_from(matrix, given)
        run_job(
            data, spec, settings, out, fresh=fresh, dry_run=dry_run, queue=queue, priority=priority
        )

    return with_flags(command, generated)


def __getattr__(name: str) -> flags.Command:
    """Each analysis is a command of this module, such as `markers`."""
    if name not in registry.BUILT_IN:
        raise AttributeError(name)
    return _command(name)
