"""The base of every table of a job file. Imports nothing heavy, so `--help` can read it."""

from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo

from panelforge.core.errors import InputError, suggestion

_TYPES = {"str", "int", "float", "bool"}
_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "path": "a path",
    "tuple": "a list",
    "dict": "a table of keys",
    "model": "a table of keys",
    "literal": "{expected}",
    "greater_than": "a number above {gt:,}",
    "greater_than_equal": "a number of at least {ge:,}",
    "less_than": "a number below {lt:,}",
    "less_than_equal": "a number of at most {le:,}",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length:,}",
}


class Options(BaseModel):
    """Immutable settings. Each field's `description` feeds the flags, `init` and the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, raw: Any) -> Any:
        if isinstance(raw, dict):
            for key in raw:
                if key not in cls.model_fields:
                    raise ValueError(
                        f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}"
                    )
            return {
                key: [own] if _is_lone(cls.model_fields[key], own) else own
                for key, own in raw.items()
            }
        return raw

    @classmethod
    def parse(cls, raw: object, *, table: str = "", folder: Path | None = None) -> Self:
        """Validate one table, with paths taken from `folder`; a fault names its key."""
        try:
            return cls.model_validate(raw, context={"folder": folder})
        except ValidationError as error:
            # A list whose one entry is at fault is also reported as empty.
            real = [
                f
                for f in error.errors()
                if f["type"] != "too_short" or len(f["input"]) < f["ctx"]["min_length"]
            ]
            faults = dict.fromkeys(_describe(table, fault) for fault in real)
            raise InputError("\n".join(faults)) from None

    def replace(self, **changes: object) -> Self:
        """A copy with some settings changed, for filling in defaults that depend on the study."""
        return self.model_copy(update=changes)


def _is_lone(field: FieldInfo, given: object) -> bool:
    """One value for a key that takes a list, as in `sizes = 5`."""
    kinds = (field.annotation, *get_args(field.annotation))
    return isinstance(given, int | float | str) and tuple in map(get_origin, kinds)


def _describe(table: str, fault: Any) -> str:
    # A union's branches are named after their types, which are no keys.
    parts = [
        p for p in fault["loc"] if isinstance(p, int) or (p.isidentifier() and p not in _TYPES)
    ]
    key = table + "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts
    )
    kind, context = fault["type"], fault.get("ctx", {})
    if kind == "value_error":
        reason = str(context["error"])
    elif kind == "missing":
        reason = "this key is required"
    else:
        wanted = _WANTED.get(kind) or _WANTED.get(kind.partition("_")[0], "another kind of value")
        reason = f"give {wanted.format_map(context)}, not {repr(fault['input'])[:80]}"
    return f"{key.lstrip('.')}: {reason}" if key else reason


def locate(path: Path, info: ValidationInfo) -> Path:
    """A path as the job file means it: relative to the file's own folder."""
    folder = (info.context or {}).get("folder") or Path()
    return folder / path.expanduser()


JobPath = Annotated[Path, AfterValidator(locate)]


def _read_names(given: object, info: ValidationInfo) -> object:
    if not isinstance(given, str | Path):
        return given
    path = locate(Path(given), info)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise ValueError(
            f"{path}: {error.strerror}. Give a list, or a file of one id a line"
        ) from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return [name for line in lines if (name := line.strip().strip('"'))]


FeatureList = Annotated[tuple[str, ...], BeforeValidator(_read_names)]
"""Feature ids, or a file with one on each line. Only the ids are kept."""
