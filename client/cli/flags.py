"""The flags that several commands share. `Settings.load` reads the environment behind them."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from panelforge.scheduler.settings import Settings

Command: TypeAlias = Callable[..., None]

_SETTINGS = "Settings"
RESULTS = Path("results")

JobFile = Annotated[Path, Argument(metavar="JOB.toml", help="The job file.")]
JobId = Annotated[str, Argument(metavar="ID", help="The job's id, or the start of it.")]
Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]
Name = Annotated[
    str | None,
    Option("--name", metavar="TEXT", help="What to call the job. Default: from the matrix's file."),
]
Workers = Annotated[
    int | None,
    Option(
        "--workers", metavar="N", help="Local cores to use. Default: all that the memory allows."
    ),
]
Fresh = Annotated[
    bool, Option("--fresh", help="Compute again, even if the store holds this job's results.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check the job and estimate its cost, but run nothing.")
]
Priority = Annotated[int | None, Option("--priority", help="From -100 to 100; higher runs first.")]
Queue = Annotated[
    str | None, Option("--queue", metavar="NAME", help="The pool of workers to run on.")
]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Store = Annotated[
    str | None,
    Option(
        "--store",
        metavar="URL",
        help="The SQL store (PANELFORGE_STORE). Default: SQLite, under .panelforge/.",
        rich_help_panel=_SETTINGS,
    ),
]
_Broker = Annotated[
    str | None,
    Option(
        "--broker",
        metavar="URL",
        help="The cluster's Redis (PANELFORGE_BROKER). Default: none, so local workers.",
        rich_help_panel=_SETTINGS,
    ),
]
_Lease = Annotated[
    float | None,
    Option(
        "--lease-seconds",
        metavar="SECONDS",
        help="How long a silent worker keeps its shard (PANELFORGE_LEASE_SECONDS). Default: 30.",
        rich_help_panel=_SETTINGS,
    ),
]


def declare(command: Command, parameters: Sequence[Parameter]) -> Command:
    """Have Typer see these parameters in place of the function's own."""
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {item.name: item.annotation for item in parameters}
    return command


def with_settings(**more: Any) -> Callable[[Command], Command]:
    """Put flags in place of a command's keyword `settings`: the usual three, and any `more`."""
    fields = {**more, "store": Store, "broker": _Broker, "lease_seconds": _Lease}
    options = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in fields.items()
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def loading(**given: Any) -> None:
            settings = Settings.load(**{name: given.pop(name) for name in fields})
            command(settings=settings, **given)

        own = signature(command, eval_str=True).parameters
        parameters, at = list(own.values()), list(own).index("settings")
        parameters[at : at + 1] = options
        return declare(loading, parameters)

    return decorate
