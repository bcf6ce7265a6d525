"""Commands whose flags come from the spec models, built only when one of them is called.

Listing the commands, or running any other, then needs no pydantic.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from typer import Typer
from typer.core import TyperCommand
from typer.main import get_command

from panelforge.client.cli.flags import Command

_COMMANDS = {
    "markers": ("Analyse", "analysing", "Find the features that differ between classes."),
    "validate": ("Analyse", "analysing", "Estimate how well a panel classifies unseen samples."),
    "search": ("Analyse", "analysing", "Search for a small panel with a genetic algorithm."),
    "cluster": ("Analyse", "analysing", "Group the samples without their labels."),
    "predict": ("Analyse", "predicting", "Call new samples with a locked model."),
    "inspect": ("Prepare", "preparing", "Show what is read, what is decided, and what looks odd."),
    "init": ("Prepare", "preparing", "Write a job file that explains every key."),
    "datasets": ("Prepare", "preparing", "List the papers' public studies, or fetch one."),
}


def register(app: Typer, guard: Callable[[Command], Command]) -> None:
    class Deferred(TyperCommand):
        def make_context(self, *arguments: Any, **options: Any) -> Any:
            _, module, purpose = _COMMANDS[str(self.name)]
            function = resolve_name(f"panelforge.client.cli.{module}:{self.name}")
            alone = Typer(add_completion=False)
            alone.command(self.name, help=purpose)(guard(function))
            return get_command(alone).make_context(*arguments, **options)

    for name, (panel, _, purpose) in _COMMANDS.items():
        app.command(name, cls=Deferred, help=purpose, rich_help_panel=panel)(lambda: None)
