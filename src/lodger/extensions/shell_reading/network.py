"""The hosts that a command names, and whether it sends them anything."""

import re

from lodger.extensions.shell_reading.step import Risk
from lodger.extensions.shell_reading.words import Words

_CLIENTS = ("curl", "wget", "http", "https", "git", "pip", "pip3", "uv", "npm", "pnpm", "yarn", "cargo")
_GIT_FETCHES = {"clone", "fetch", "pull", "ls-remote", "submodule"}
_ADDRESS = re.compile(r"(?:git\+)?https?://(?:[^/@\s]*@)?([\w.-]+|\[[\w:]+\])(:\d+)?(?:[/?#]|$)", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)")
_HERE = re.compile(r"(https?://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:[\d\0]+)?([/?#]|$)")
_BODIES = ("-d", "-F", "-T", "--data", "--data-binary", "--data-raw", "--data-urlencode", "--form", "--json")
_UPLOADS = (*_BODIES, "--upload-file", "--post-data", "--post-file", "--body-data", "--body-file")
_METHODS = ("-X", "--request", "--method")
_OTHER_VALUED = (
    *("-H", "--header", "-o", "--output", "-u", "--user", "-w", "--write-out", "-A", "--user-agent", "-b", "--cookie"),
    *("-c", "-D", "-e", "-m", "--max-time", "--retry", "--retry-delay", "--connect-timeout"),
)


def hosts_of(words: list[str]) -> list[str]:
    command = Words(words, (*_UPLOADS, *_OTHER_VALUED) if Words(words).program == "curl" else ())
    if command.program not in _CLIENTS or (command.program == "git" and not _GIT_FETCHES & set(command.operands[:3])):
        return []
    words = [word for word in command.operands if not _HERE.match(word)]
    if command.program == "curl" and not any(map(_ADDRESS.match, words)):  # it needs no scheme
        words = [f"http://{word}" for word in words[-1:] if _BARE_ADDRESS.match(word)]
    addresses = map(_ADDRESS.match, words)
    return [f"{found[1]}{found[2] or ''}".lower() for found in addresses if found]


def sending_risk(words: list[str]) -> Risk | None:
    command = Words(words, (*_UPLOADS, *_METHODS, *_OTHER_VALUED))
    if command.program == "rsync" and any(re.match(r"[^/]+:", word) for word in command.operands):
        return Risk("It acts on another machine.")
    if command.program not in ("curl", "wget") or all(map(_HERE.match, command.operands)):
        return None
    changes = any(method.upper() not in ("GET", "HEAD") for method in command.values(*_METHODS))
    return Risk("It sends data to a server, or changes something there.") if changes or command.has(*_UPLOADS) else None
