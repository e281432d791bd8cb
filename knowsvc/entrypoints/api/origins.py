"""Which web pages may call a server that has no key. A browser sends a page's POST to any site without asking."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from knowsvc.errors import RequestError


def check_origin(headers: Headers, allowed: Collection[str]) -> None:
    """Let programs, our own pages and the `allowed` origins through. No page can set the headers that this reads."""
    origin = headers.get("origin")
    if "*" in allowed or origin in allowed or _is_from_no_other_page(headers):
        return
    page = f"A page of {origin[:200]}" if origin else "A page of another origin"
    message = f"{page} may not call a server that has no key: set keys, or list its origin in KNOWSVC_CORS_ORIGINS"
    raise RequestError(message, code="origin_forbidden", status=403)


def _is_from_no_other_page(headers: Headers) -> bool:
    site = headers.get("sec-fetch-site")
    if site not in (None, "none", "same-origin"):
        return False
    if "origin" not in headers:
        return True
    try:
        origin = urlsplit(headers["origin"])
    except ValueError:
        return False
    # A stranger can point a name of theirs at this server, but cannot give the server a certificate for it.
    if origin.scheme != "https" and not _needs_no_dns(origin.hostname or ""):
        return False
    # A proxy may rewrite Host. Browsers send Sec-Fetch-Site only over HTTPS and on loopback.
    return site == "same-origin" or origin.netloc == headers.get("host")


def _needs_no_dns(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return True
