"""The broker's URL, read once, so that Celery, Flower and redis-py all understand it alike."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from panelforge.core.errors import InputError, listing

_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_CHOICES = {
    "ssl_cert_reqs": ("required", "optional", "none"),
    "ssl_check_hostname": ("true", "false"),
}


@dataclass(frozen=True)
class RedisUrl:
    url: str = field(repr=False)
    """With no options."""
    tls: dict[str, Any]
    """redis-py's keywords for TLS; empty without it."""

    @classmethod
    def parse(cls, text: str) -> "RedisUrl":
        """A refusal repeats nothing of the URL: any part may be a stray piece of the password."""
        try:
            parts = urlsplit(text)
            database = parts.path.strip("/") or "0"
            sound = bool(parts.hostname) and parts.port != 0 and int(database) >= 0
            sound &= parts.scheme in ("redis", "rediss") and "@" not in parts.query + parts.fragment
        except ValueError:
            sound = False
        if not sound:
            raise InputError(
                "The broker must be a Redis URL, such as redis://:PASSWORD@HOST:6379/0, "
                "with any special character in the password percent-encoded."
            )
        login, at, address = parts.netloc.rpartition("@")
        login = ":".join(quote(unquote(part), safe="") for part in login.split(":", 1))
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if set(options) - {*_FILES, *_CHOICES} or (options and parts.scheme == "redis"):
            raise InputError(
                "The broker's URL has an unknown option. redis:// takes none, and rediss:// takes "
                f"{listing([*_FILES, *_CHOICES])}."
            )
        tls = _tls(options) if parts.scheme == "rediss" else {}
        return cls(f"{parts.scheme}://{login}{at}{address}/{int(database)}", tls)


def _tls(options: dict[str, str]) -> dict[str, Any]:
    """The server's certificate and name are checked unless the URL says otherwise."""
    tls: dict[str, Any] = {name: options[name] for name in _FILES if name in options}
    for name, path in tls.items():
        if not Path(path).is_file():
            raise InputError(f"The broker's {name} names no file on this host.")
    for name, choices in _CHOICES.items():
        tls[name] = options.get(name, choices[0]).lower().removeprefix("cert_")
        if tls[name] not in choices:
            raise InputError(f"The broker's {name} must be one of {listing(choices)}.")
    checks_name = tls["ssl_check_hostname"] == "true" and tls["ssl_cert_reqs"] != "none"
    return tls | {"ssl_check_hostname": checks_name}
