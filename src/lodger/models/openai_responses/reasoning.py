"""Asking for reasoning. Each model takes only some of the efforts, and names them when it refuses another."""

import re
from typing import Self, get_args

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.content import Thinking
from lodger.models.quirks import Effort
from lodger.models.wire.writing import Json

_EFFORTS = get_args(Effort)
_EFFORT_OF = {"off": "none", "max": "xhigh"}  # the other levels have the same names on the wire


class Abilities(Struct, frozen=True):
    """What a model is taken to offer, until it says otherwise."""

    efforts: tuple[str, ...] = _EFFORTS
    summarises: bool = True

    def fields(self, level: Thinking | None, reasons: bool | None) -> Json:
        """A model that can't reason refuses all of these. So an unknown one gets them only if it is asked to think."""
        if reasons is False or (reasons is None and level in (None, "off")):
            return {}
        effort = {"effort": self._nearest(_EFFORT_OF.get(level, level))} if level else {}
        summary = {"summary": "auto"} if self.summarises and level != "off" else {}
        return {"reasoning": effort | summary, "include": ["reasoning.encrypted_content"]}

    def after(self, refusal: str) -> Self:
        if "verified to generate reasoning summaries" in refusal:
            return replace(self, summarises=False)
        refused, _, supported = refusal.partition("Supported values are")
        named = set(re.findall(r"'(\w+)'", supported))
        if named and named <= set(_EFFORTS) and any(f"'{effort}'" in refused for effort in self.efforts):
            return replace(self, efforts=tuple(effort for effort in _EFFORTS if effort in named))
        return self

    def _nearest(self, wanted: str) -> str:
        """Of two that are as near, the higher."""
        return min(reversed(self.efforts), key=lambda effort: abs(_EFFORTS.index(effort) - _EFFORTS.index(wanted)))
