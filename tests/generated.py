"""The files that are written from the spec models. After changing a spec, run:

python -m tests.generated
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

from panelforge.client.cli.template import toml_value
from panelforge.client.spec_flags import (
    alternatives,
    choices,
    flags_for,
    holds_list,
    inner_table,
    job_tables,
    plain_default,
)
from panelforge.core.options import Options
from panelforge.formats.spec import DataSpec, ReadOptions
from panelforge.tasks import registry
from panelforge.tasks.spec import PreprocessSpec, analysis_spec

ROOT = Path(__file__).parents[1]
KEYWORDS = ROOT / "client" / "api" / "keywords.py"
REFERENCE = ROOT / "docs" / "job-file.md"
MARK = "<!-- The rest is written by `python -m tests.generated`. -->"

_OPENING = '''"""The Python API's keywords, for editors and type checkers.

Written from the spec models by `python -m tests.generated`; do not edit.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict


class SettingsKeywords(TypedDict, total=False):
    store: str | PathLike[str] | None
    broker: str | None
    lease_seconds: float | None
    workers: int | None


class SubmittingKeywords(SettingsKeywords, total=False):
    name: str | None
    seed: int
    fresh: bool
    queue: str | None
    priority: int | None
    progress: bool


class RunningKeywords(SubmittingKeywords, total=False):
    out: str | PathLike[str] | None
'''


def _table_name(model):
    return model.__name__.removesuffix("Spec").removesuffix("Options") + "Table"


def _python_type(annotation):
    def spell(kind):
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Literal:
            return f"Literal[{', '.join(map(repr, arguments))}]"
        if origin in (tuple, list):
            return f"Sequence[{_python_type(arguments[0])}]"
        if origin is dict:
            return f"Mapping[str, {_python_type(arguments[1])}]"
        if kind is Path:
            return "str | PathLike[str]"
        if isinstance(kind, type) and issubclass(kind, Options):
            return _table_name(kind)
        return kind.__name__ if kind.__module__ == "builtins" else "object"

    return " | ".join(dict.fromkeys(map(spell, alternatives(annotation))))


def _typed_dict(name, bases, fields):
    lines = [f"\n\nclass {name}({bases}, total=False):"]
    for key, field in fields.items():
        optional = " | None" * (field.default is None)
        lines.append(f"    {key}: {_python_type(field.annotation)}{optional}")
    return "\n".join(lines if fields else [*lines, "    pass"])


def _with_inner_tables(model):
    for field in model.model_fields.values():
        if table := inner_table(field):
            yield from _with_inner_tables(table)
    yield model


def keywords():
    parts = [
        _OPENING,
        _typed_dict("DataKeywords", "TypedDict", ReadOptions.model_fields),
        _typed_dict("StudyKeywords", "DataKeywords", PreprocessSpec.model_fields),
    ]
    specs = {name: analysis_spec(name) for name in registry.BUILT_IN}
    for model in dict.fromkeys(m for spec in specs.values() for m in _with_inner_tables(spec)):
        parts.append(_typed_dict(_table_name(model), "TypedDict", model.model_fields))
    for name, spec in specs.items():
        flags = [flag for flag in flags_for(job_tables(name)) if flag.place[0] == name]
        fields = {key: field for key, field in spec.model_fields.items() if inner_table(field)}
        fields |= {flag.name: flag.field for flag in flags}
        bases = "StudyKeywords, RunningKeywords"
        parts.append(_typed_dict(f"{name.capitalize()}Keywords", bases, fields))
    parts.append("\n\nclass JobKeywords(StudyKeywords, SubmittingKeywords, total=False):")
    parts += [f"    {name}: {_table_name(spec)}" for name, spec in specs.items()]
    parts.append("\n\nclass RunKeywords(JobKeywords, RunningKeywords, total=False):\n    pass\n")
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(KEYWORDS)]
    source = "\n".join(parts)
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


def _bounds(field):
    words = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
    found = [
        f"{word} {getattr(item, key):,}"
        for item in field.metadata
        for key, word in words.items()
        if getattr(item, key, None) is not None
    ]
    return ", ".join(found)


def _reference(name, model, heading):
    yield f"\n## `{heading}`\n\n| Key | Default | Meaning |\n|---|---|---|"
    inner = []
    for key, field in sorted(model.model_fields.items(), key=lambda item: item[0] != "matrix"):
        if table := inner_table(field):
            place = f"{name}.{key}"
            inner.append((place, table, f"[[{place}]]" if holds_list(field) else f"[{place}]"))
        text, default = field.description, plain_default(field)
        if options := choices(field):
            text += " One of " + ", ".join(f"`{option}`" for option in options) + "."
        if bounds := _bounds(field):
            text += f" {bounds.capitalize()}."
        shown = "" if default in (None, (), {}) or table else f"`{toml_value(default)}`"
        text = re.sub(r"([|<])", r"\\\1", text)
        yield f"| `{key}` | {'required' if field.is_required() else shown} | {text} |"
    for arguments in inner:
        yield from _reference(*arguments)


def reference():
    models = {"data": DataSpec, "preprocess": PreprocessSpec}
    models |= {name: analysis_spec(name) for name in registry.BUILT_IN}
    lines = [
        line for name, model in models.items() for line in _reference(name, model, f"[{name}]")
    ]
    return REFERENCE.read_text().partition(MARK)[0] + "\n".join([MARK, *lines]) + "\n"


if __name__ == "__main__":
    KEYWORDS.write_text(keywords())
    REFERENCE.write_text(reference())
