"""The owner's accounts elsewhere: a memory service, and Home Assistant."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING, TypeVar

from lodger import extensions
from lodger.core.errors import UsageError

if TYPE_CHECKING:
    from lodger.extensions import HomeAssistant
    from lodger.extensions.memory_services.extension import MemoryService
    from lodger.profile.profile import Profile

T = TypeVar("T")


class Accounts:
    """One that lacks something is left out, and `problems` says why, by the name of its table."""

    def __init__(self, profile: Profile) -> None:
        self.problems: dict[str, str] = {}
        self._profile = profile
        settings = profile.settings
        self.memory = self._unless_lacking("memory_service", self._memory) if settings.memory_service.kind else None
        has_home = settings.homeassistant.url and not profile.is_visitors
        self.home = self._unless_lacking("homeassistant", self._home) if has_home else None

    def extensions(self, remembers: bool) -> list[object]:
        return [each for each in (self.home, self.memory if remembers else None) if each]

    def _unless_lacking(self, table: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except UsageError as error:
            self.problems[table] = str(error)
            return None

    def _memory(self) -> MemoryService:
        settings, name = self._profile.settings.memory_service, self._profile.name
        kind: type[MemoryService] = getattr(extensions, str(settings.kind).capitalize())
        may_have_none = settings.url and not settings.api_key_env and kind.key_variable not in self._profile.variables
        return kind(
            None if may_have_none else self._secret(settings.api_key_env or kind.key_variable),
            url=settings.url,
            user=settings.user or (f"lodger-{sha256(name.encode()).hexdigest()[:8]}" if name else "lodger"),
            save=settings.save,
            timeout=settings.timeout,
            retry_after=settings.retry_after,
        )

    def _home(self) -> HomeAssistant:
        settings = self._profile.settings.homeassistant
        return extensions.HomeAssistant(str(settings.url), self._secret(settings.token_env), timeout=settings.timeout)

    def _secret(self, variable: str) -> str:
        if not (secret := self._profile.variables.get(variable)):
            raise UsageError(f"Set {variable} in the home's .env.")
        return secret
