"""Another agent, reached over A2A, as a subagent.

Its task is a child session like any other, in which a go-between stands in for the model and one tool does the talking.
So the background, approvals, questions and crashes need no code here. Only that tool imports the SDK.
"""

from lodger.core.errors import UsageError
from lodger.extensions.remote_agent.address import Address
from lodger.extensions.remote_agent.go_between import GoBetween
from lodger.extensions.remote_agent.sdk import NEEDS_EXTRA, has_sdk
from lodger.extensions.subagents import Subagent

__all__ = ["RemoteAgent"]


class RemoteAgent:
    """An A2A agent, to give to `Subagents`. `description` tells the model when to use it. It connects when it is used.

    url: its card's address, or what comes before /.well-known/agent-card.json in that.
    token: a bearer token, which goes to this origin and no other.
    timeout: the seconds that it may take to answer or to ask, after which its task is cancelled.
    """

    def __init__(
        self, name: str, url: str, description: str, *, token: str | None = None, timeout: float = 1_800
    ) -> None:
        if not has_sdk():
            raise UsageError(NEEDS_EXTRA)
        if not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
            raise UsageError(f"The timeout of the remote agent {name} is a number of seconds above 0, not {timeout!r}.")
        self._subagent = Subagent(name, description, agent=GoBetween(Address.checked(name, url, token), timeout))

    def as_subagent(self) -> Subagent:
        return self._subagent
