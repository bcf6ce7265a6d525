"""A commented job file, written from the same models that read it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from panelforge.client.spec_flags import choices, holds_list, inner_table, plain_default
from panelforge.core.errors import InputError, suggestion
from panelforge.core.options import Options
from panelforge.formats.spec import DataSpec
from panelforge.tasks import registry
from panelforge.tasks.spec import PreprocessSpec, analysis_spec

_OPENING = """\
# A panelforge job. Run it with: panelforge run {name} --out results
# Paths are relative to this file. Keys behind a # show their defaults; "..." has none.
# A table with no keys is a complete analysis. Remove a table to skip its analysis.

# Shown in `jobs`, Flower and the report. Default: from the matrix's file name.
# name = ...

# Fixes every random choice.
seed = 1"""


def toml_value(value: Any) -> str:
    holder = tomlkit.array()  # inside an array, a table is written inline
    holder.append(str(value) if isinstance(value, Path) else value)
    return holder.as_string()[1:-1]


def _table(name: str, model: type[Options], given: Mapping[str, Any], head: str) -> Iterator[str]:
    yield f"\n{head}"
    inner = []
    for key, field in sorted(model.model_fields.items(), key=lambda item: item[0] != "matrix"):
        if table := inner_table(field):
            brackets = "# [[{}]]" if holds_list(field) else "# [{}]"
            inner.append((f"{name}.{key}", table, brackets.format(f"{name}.{key}")))
            continue
        text = field.description or ""
        if options := choices(field):
            text += f" One of: {', '.join(map(str, options))}."
        yield textwrap.fill(text, 100, initial_indent="## ", subsequent_indent="## ")
        default = plain_default(field)
        if key in given:
            yield f"{key} = {toml_value(given[key])}"
        else:
            yield f"# {key} = {'...' if default is None else toml_value(default)}"
    for inner_name, table, inner_head in inner:
        yield from _table(inner_name, table, {}, inner_head)


def job_file(name: str, data: Mapping[str, Any], analyses: Sequence[str]) -> str:
    lines = [_OPENING.format(name=name)]
    lines += _table("data", DataSpec, data, "[data]")
    lines += _table("preprocess", PreprocessSpec, {}, "[preprocess]")
    for analysis in dict.fromkeys(analyses):
        spec = analysis_spec(analysis)
        if spec is None:
            hint = suggestion(analysis, registry.names())
            raise InputError(f"There is no analysis {analysis!r}. {hint}")
        lines += _table(analysis, spec, {}, f"[{analysis}]")
    return "\n".join(lines) + "\n"
