"""The web app's files. They hold nothing of anyone's, so they need no token."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from starlette.responses import Response

from lodger.web.callers import Inbound
from lodger.web.refusals import missing

_FOLDER = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}
# Trusted types make the browser refuse any string as markup or code, so no slip of ours can turn text into either.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types worker"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "x-dns-prefetch-control": "off",
    "cache-control": "no-cache",
    "service-worker-allowed": "/",
}


async def get_index(inbound: Inbound) -> Response:
    """The web app."""
    return await get_file(inbound, "index.html")


async def get_file(inbound: Inbound, path: str) -> Response:
    """One of the web app's files."""
    if path not in _files():
        raise missing("file")
    data, tag = _files()[path]
    inbound.headers |= _HEADERS | {"etag": tag}
    if inbound.request.headers.get("if-none-match") == tag:
        return Response(status_code=304)
    return Response(data, media_type=_TYPES[Path(path).suffix])


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    """Read at once, so that an upgrade under a running service can't mix two versions."""
    contents = {
        str(file.relative_to(_FOLDER)): file.read_bytes() for file in _FOLDER.rglob("*") if file.suffix in _TYPES
    }
    return {path: (data, f'"{sha256(data).hexdigest()[:16]}"') for path, data in contents.items()}
