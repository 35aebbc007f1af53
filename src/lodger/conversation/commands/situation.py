"""What the built-in commands need to know of a surface."""

from typing import Protocol

from lodger.agent import Agent
from lodger.core.content import Thinking
from lodger.profile.profile import Profile


class Situation(Protocol):
    profile: Profile
    agent: Agent
    thinking: Thinking | None
