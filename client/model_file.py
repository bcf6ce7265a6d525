"""Open a locked model, for `predict` and for Python."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from panelforge.core.errors import InputError

if TYPE_CHECKING:
    from panelforge.tasks.model import LockedModel

LARGEST_MODEL = 2 * 1024**3


def read_model(path: Path) -> LockedModel:
    from panelforge.tasks.model import LockedModel

    try:
        if path.stat().st_size > LARGEST_MODEL:
            raise InputError(f"A model may have at most {LARGEST_MODEL // 1024**3} GB.")
        return LockedModel(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not JSON. The model comes first, then the matrix.") from None
