"""What a server asks of a person, as a question in words, and their words as its fields."""

import math
import re
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from lodger.core.text import clip, one_line

Field = dict[str, Any]  # a JSON schema of text, a number, a truth value, a choice or several
_TRUTHS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}
_MAX_OPTIONS = 9


class Filled(Struct, frozen=True):
    action: Literal["accept", "decline", "cancel"]
    content: dict[str, Any] | None = None


DECLINED, CANCELLED = Filled("decline"), Filled("cancel")


class Unfit(ValueError):
    """The answer does not fit the form."""


class Form(Struct, frozen=True):
    message: str
    fields: dict[str, Field] = {}
    required: list[str] = []
    url: str | None = None  # a page for the person to go to, in place of fields

    def wording(self, server: str) -> str:
        lines = [f"The MCP server {server} asks: {clip(self.message, 2_000)}"]
        if self.url:
            lines.append(f"If you trust it, go to {one_line(self.url, 2_000)} and then answer ok.")
        lines += [f"- {one_line(name, 60)}: {self._about(name)}" for name in self.fields]
        if len(self.fields) > 1:
            lines.append("Answer as `name: value; name: value`, or ok for the defaults.")
        return clip("\n".join(lines), 6_000)

    @property
    def options(self) -> list[str]:
        if not self.fields:
            return ["ok", "decline"]
        field, *others = self.fields.values()
        offered = ["yes", "no"] if field.get("type") == "boolean" else list(_choices(field))
        return offered if not others and len(offered) <= _MAX_OPTIONS else []

    def filled(self, answer: str) -> Filled:
        """Raises `Unfit`."""
        word = answer.strip().rstrip(".").casefold()
        is_option = word in map(str.casefold, self.options) and bool(self.fields)
        if not is_option and word in ("decline", "cancel"):
            return DECLINED if word == "decline" else CANCELLED
        if not self.fields:
            if word != "ok" and word not in _TRUTHS:
                raise Unfit("Answer ok or decline.")
            return Filled("accept", None if self.url else {}) if _TRUTHS.get(word, True) else DECLINED
        given = {} if word in ("ok", "") and not is_option else self._given(answer.strip())
        content = {name: field["default"] for name, field in self.fields.items() if "default" in field}
        content |= {name: _value(name, self.fields[name], value) for name, value in given.items()}
        if missing := [name for name in self.required if name not in content]:
            raise Unfit(f"It needs {', '.join(missing)}.")
        return Filled("accept", content)

    def _about(self, name: str) -> str:
        field = self.fields[name]
        kind = " | ".join(_choices(field)) or {"boolean": "yes | no"}.get(field.get("type", "")) or field.get("type")
        need = "required" if name in self.required else ""
        if "default" in field:
            need = f"default {field['default']}"
        notes = ", ".join(str(each) for each in (field.get("format") or kind, need) if each)
        return one_line(f"{field.get('description') or field.get('title') or ''} ({notes})", 400)

    def _given(self, answer: str) -> dict[str, Any]:
        with suppress(msgspec.DecodeError):
            if (values := msgspec.json.decode(answer, type=dict[str, Any])).keys() <= self.fields.keys():
                return values
        names = {name.casefold(): name for name in self.fields}
        before, *pairs = re.split(rf"(?i)(?:^|[\n;,])\s*({'|'.join(map(re.escape, self.fields))})\s*[:=]", answer)
        given = {
            names[name.casefold()]: text.strip(" \t\r\n;") for name, text in zip(pairs[::2], pairs[1::2], strict=True)
        }
        if not before.strip():
            return given
        open_fields = [name for name in self.required if "default" not in self.fields[name]] or list(self.fields)
        if len(open_fields) > 1:
            raise Unfit("Name the field of each value.")
        return {open_fields[0]: before.strip()} | given


def _choices(field: Field) -> dict[str, Any]:
    """By the words that are shown for each."""
    field = field.get("items") or field
    titled = field.get("oneOf") or field.get("anyOf") or ()
    titles = field.get("enumNames") or field.get("enum", ())
    plain = zip(map(str, titles), field.get("enum", ()), strict=False)
    return dict(plain) | {str(each.get("title", each["const"])): each["const"] for each in titled if "const" in each}


def _value(name: str, field: Field, given: Any) -> Any:
    kind, text = field.get("type"), str(given).strip()
    if kind == "array":
        items = given if isinstance(given, list) else filter(str.strip, text.split(","))
        return [_value(name, field.get("items") or {}, each) for each in items]
    if choices := _choices(field):
        spelt = {str(word).casefold(): value for title, value in choices.items() for word in (title, value)}
        if text.casefold() not in spelt:
            raise Unfit(f"{name} is one of: {', '.join(choices)}.")
        return spelt[text.casefold()]
    if kind == "boolean":
        if text.casefold() not in _TRUTHS:
            raise Unfit(f"{name} is yes or no.")
        return _TRUTHS[text.casefold()]
    return _number(name, field, text) if kind in ("integer", "number") else text


def _number(name: str, field: Field, text: str) -> float:
    least, most, is_whole = field.get("minimum", -math.inf), field.get("maximum", math.inf), field["type"] == "integer"
    with suppress(ValueError, OverflowError):
        number = int(text) if is_whole else float(text)
        if math.isfinite(number) and least <= number <= most:
            return number
    kind = "whole number" if is_whole else "number"
    lower = f" from {least}" if "minimum" in field else ""
    upper = f" up to {most}" if "maximum" in field else ""
    raise Unfit(f"{name} is a {kind}{lower}{upper}.")
