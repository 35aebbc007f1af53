"""One set of rules and subagents serves every session, so it may name our tools that only some sessions have."""

from collections.abc import Collection

from lodger.runtime.extension import Extension
from lodger.runtime.tools import Tool

_BROWSING = "navigate snapshot screenshot scroll console tabs back click type select press dialog hover upload download"
_OF_SOME_SESSIONS = {
    "": ("bash", "delete"),
    "jobs": ("job_output", "job_input", "job_end"),
    "chat": ("send_file",),
    "scripts": ("run_script",),
    "web": ("web_search", "web_fetch"),
    "browser": tuple(f"browser_{each}" for each in _BROWSING.split()),
    "schedule": ("add_job", "list_jobs", "change_job"),
    "homeassistant": ("home_states", "home_state", "home_services", "home_call"),
}
_WITH_PATTERNS = ("home_call",)  # in their rules


def is_of_some_sessions(name: str) -> bool:
    """An MCP server may be one project's, or lack its key."""
    return name.startswith("mcp__") or any(name in (group, *names) for group, names in _OF_SOME_SESSIONS.items())


class AbsentTools(Extension):
    """It makes their names known, and offers nothing."""

    def __init__(self, offered: Collection[str]) -> None:
        self.delegated_tools = [
            _absent(name, group) for group, names in _OF_SOME_SESSIONS.items() for name in names if name not in offered
        ]


def _absent(name: str, group: str) -> Tool:
    tool = Tool(lambda: None, name=name)
    tool.set_name = group
    tool.needs = (lambda context, arguments: []) if name in _WITH_PATTERNS else None
    return tool
