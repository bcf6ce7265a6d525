"""Who may see the dashboard."""

import hmac
import ipaddress
import os
from base64 import b64encode
from typing import Any

from flower.views import BaseHandler
from flower.views.monitor import Metrics
from tornado.web import HTTPError, authenticated


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address.strip("[]")).is_loopback
    except ValueError:
        return address == "localhost"


def guard(handlers: list[Any]) -> None:
    # Flower's own check crashes on any letter beyond ASCII, in our password or in a visitor's.
    BaseHandler.get_current_user = _check_login
    # It also leaves /metrics, which names the workers' hosts, outside its password.
    handlers.insert(
        0, ("/metrics", type("Metrics", (Metrics,), {"get": authenticated(Metrics.get)}))
    )


def _check_login(handler: Any) -> bool:
    for login in handler.application.options.basic_auth:
        given = handler.request.headers.get("Authorization", "").encode()
        if not hmac.compare_digest(given, b"Basic " + b64encode(os.fsencode(login))):
            raise HTTPError(401)
    return True


def refuse_other_sites(handler: Any) -> None:
    """With no password, a web page could read results by pointing its own name at 127.0.0.1."""
    if not handler.application.options.basic_auth and not is_loopback(handler.request.host_name):
        raise HTTPError(403, "Without a password, jobs are shown only at localhost.")
