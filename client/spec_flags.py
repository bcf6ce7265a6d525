"""Command-line flags made from the job file's own models, so that the two cannot differ."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import Parameter
from os.path import exists, isfile
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from panelforge.core.errors import InputError
from panelforge.core.options import FeatureList, Options
from panelforge.formats.spec import ReadOptions
from panelforge.tasks.spec import JOB_KEYS, PreprocessSpec, analysis_spec

_METAVARS = {int: "N", float: "X", Path: "FILE"}


def alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without None and without constraints."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in alternatives(part)]
    return [] if annotation is type(None) else [annotation]


def leaves(annotation: Any) -> list[Any]:
    """The same, looking inside lists."""
    return [
        leaf
        for kind in alternatives(annotation)
        for leaf in (leaves(get_args(kind)[0]) if _is_list(kind) else [kind])
    ]


def _is_list(kind: Any) -> bool:
    return get_origin(kind) in (tuple, list)


def holds_list(field: FieldInfo) -> bool:
    return any(map(_is_list, alternatives(field.annotation)))


def inner_table(field: FieldInfo) -> type[Options] | None:
    """The model of a key that holds a table, or a list of them."""
    kinds = (kind for kind in leaves(field.annotation) if get_origin(kind) is None)
    return next(
        (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Options)), None
    )


def choices(field: FieldInfo) -> list[Any]:
    kinds = (kind for kind in leaves(field.annotation) if get_origin(kind) is Literal)
    return [choice for kind in kinds for choice in get_args(kind)]


def plain_default(field: FieldInfo) -> Any:
    """The default, or None where there is nothing to show."""
    return None if field.is_required() or field.default_factory else field.default


@dataclass(frozen=True)
class Flag:
    name: str
    place: tuple[str, ...]
    """The table, any table within it, and the key."""
    field: FieldInfo
    in_list: bool
    """The inner table is the one entry of a list, such as a single pipeline."""

    @property
    def inner(self) -> bool:
        return len(self.place) > 2

    @property
    def spelling(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parameter(self, panel: str) -> Parameter:
        kinds, default = leaves(self.field.annotation), plain_default(self.field)
        text = self.field.description or ""
        if default not in (None, (), {}) and "Default" not in text:
            text += f" Default: {_typed(default)}."
        if options := choices(self.field):
            text = f"{' | '.join(map(str, options))}. {text}"
        spelling, metavar = self.spelling, _METAVARS.get(kinds[0], "NAME")
        kind: Any = str
        if kinds == [bool]:
            kind, spelling, metavar = bool, f"{spelling}/--no-{spelling[2:]}", ""
        elif get_origin(kinds[0]) is dict:
            kind, metavar = list[str], "KEY=VALUE"
        elif holds_list(self.field):
            kind, metavar = list[str], f"{metavar},..."
        option = Option(
            spelling,
            help=text.replace("[", r"\["),
            metavar=metavar or None,
            rich_help_panel=panel,
            show_default=False,
        )
        annotation = Annotated[kind | None, option]
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def parse(self, given: Any) -> Any:
        """What the job file would hold. The model does the checking."""
        kinds = leaves(self.field.annotation)
        if isinstance(given, bool):
            return given
        if get_origin(kinds[0]) is dict:
            return self._pairs(
                given, listed=any(map(_is_list, alternatives(get_args(kinds[0])[1])))
            )
        convert = _value if {int, float, bool} & set(kinds) else str
        if isinstance(given, str):
            return convert(given)
        # Unlike Path.is_file, this takes a list of ids that is too long for a file name.
        if Path in kinds and all(map(exists, given)):  # a file's name may hold a comma
            return given
        if FeatureList in get_args(self.field.annotation) and isfile(given[0]):  # noqa: PTH113
            return given[0] if len(given) == 1 else given
        # Names may hold commas, so a flag that is repeated is taken as it stands.
        parts = given if len(given) > 1 and convert is str else ",".join(given).split(",")
        values = [convert(part.strip()) for part in parts]
        takes_one = not all(map(_is_list, alternatives(self.field.annotation)))
        return values[0] if takes_one and len(values) == 1 else values

    def _pairs(self, given: list[str], *, listed: bool) -> dict[str, Any]:
        pairs: dict[str, Any] = {}
        for pair in given:
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not equals:
                raise InputError(f"{self.spelling} takes KEY=VALUE, not {pair!r}.")
            pairs[key] = [*pairs.get(key, []), value] if listed else _value(value)
        return pairs


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _typed(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_typed, value))
    return ("on" if value else "off") if isinstance(value, bool) else str(value)


def _flags_of(place: tuple[str, ...], model: type[Options], in_list: bool) -> Iterator[Flag]:
    inner = {}
    for key, field in model.model_fields.items():
        if table := inner_table(field):
            inner[key] = table, holds_list(field)
        else:
            yield Flag(key, (*place, key), field, in_list)
    # Tables within tables within tables are for job files.
    for key, (table, listed) in inner.items() if len(place) == 1 else ():
        yield from _flags_of((*place, key), table, listed)


def flags_for(tables: Mapping[str, type[Options]]) -> list[Flag]:
    """A flag per key. A name that is taken gets its table's name in front."""
    found: dict[str, Flag] = {}
    for table, model in tables.items():
        for flag in _flags_of((table,), model, in_list=False):
            taken = flag.name in found or flag.name in JOB_KEYS
            name = "_".join(flag.place[-2:]) if taken else flag.name
            found[name] = replace(flag, name=name)
    return list(found.values())


def job_tables(analysis: str) -> dict[str, type[Options]]:
    spec = analysis_spec(analysis)
    assert spec is not None
    return {"data": ReadOptions, "preprocess": PreprocessSpec, analysis: spec}


def arrange(flags: list[Flag], values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Put each flag's value where a job file has it."""
    tables: dict[str, dict[str, Any]] = {flag.place[0]: {} for flag in flags}
    for flag in flags:
        if flag.name in values:
            table = tables[flag.place[0]]
            if flag.in_list:
                table = table.setdefault(flag.place[1], [{}])[0]
            elif flag.inner:
                table = table.setdefault(flag.place[1], {})
            table[flag.place[-1]] = values[flag.name]
    return tables


def tables_from(flags: list[Flag], given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The job file that a command line stands for."""
    typed = (flag for flag in flags if given.get(flag.name) not in (None, []))
    return arrange(flags, {flag.name: flag.parse(given[flag.name]) for flag in typed})
