"""The base of every table of a job file. Imports nothing heavy, so `--help` can read it."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from panelforge.core.errors import InputError, suggestion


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
        return raw

    @classmethod
    def parse(cls, raw: object, *, table: str = "", folder: Path | None = None) -> Self:
        """Validate one table, with paths taken from `folder`; a fault names its key."""
        try:
            return cls.model_validate(raw, context={"folder": folder})
        except ValidationError as error:
            faults = dict.fromkeys(_describe(table, fault) for fault in error.errors())
            raise InputError("\n".join(faults)) from None

    def replace(self, **changes: object) -> Self:
        """A copy with some settings changed, for filling in defaults that depend on the study."""
        return self.model_copy(update=changes)


def _describe(table: str, fault: Any) -> str:
    key = table + "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]
    )
    if fault["type"] == "value_error":
        reason = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        reason = "this key is required"
    else:
        reason = f"{fault['msg']}, not {fault['input']!r}"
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
