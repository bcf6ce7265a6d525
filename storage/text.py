"""A file name that is not UTF-8 reaches Python as lone surrogates, which nothing else takes."""

import json
from typing import Any


def valid_text(text: str) -> str:
    return text.encode(errors="replace").decode()


def valid_document(document: Any) -> Any:
    return json.loads(valid_text(json.dumps(document, ensure_ascii=False)))
