"""The questions of `lodger setup CHANNEL`."""

import asyncio
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import fields

from lodger.cli.asking import ask, ask_secret
from lodger.cli.console import note
from lodger.core.errors import LodgerError
from lodger.service.channels import kind_of
from lodger.service.trial import try_channel

_NONE = "-"


def interview(
    name: str, table: dict[str, Any], variables: Mapping[str, str], file: Path
) -> tuple[dict[str, Any], dict[str, str]]:
    """Asks until the platform accepts the answers. Gives the settings to save, and the secrets."""
    kind = kind_of(name, table)
    defaults: dict[str, Any] = {
        each.name: each.default for each in fields(kind.Settings) if isinstance(each.default, str | None)
    }
    answers: dict[str, Any] = {}
    secrets: dict[str, str] = {}
    note(f"\n{kind.guide}\n")
    while True:
        for setting, question in kind.asks.items():
            present = (defaults | table | answers).get(setting, "")
            if setting.endswith("_env"):
                answers[setting] = present
                hint = " (Enter keeps the present one)" if secrets.get(present) or variables.get(present) else ""
                if secret := ask_secret(question + hint):
                    secrets[present] = secret
            else:
                answer = ask(question, default=_NONE if present is None else present)
                answers[setting] = None if answer == _NONE else answer
        chosen = {setting: answer for setting, answer in answers.items() if answer is not None}
        try:
            note(f"It works: {asyncio.run(try_channel(name, table | chosen, {**variables, **secrets}, file))}")
        except LodgerError as error:
            note(f"{error}\nTry again, or press Ctrl+C.\n")
            continue
        wants_owner = not (kind.is_outside or kind.is_spoofable or (defaults | table).get("owners"))
        if wants_owner and (owner := _ask_owner(kind.id_form)):
            chosen["owners"] = [owner]
        return chosen, secrets


def advise_on_pairing(name: str, table: dict[str, Any], lodger: str) -> None:
    kind = kind_of(name, table)
    approve = f"Then write to it. If it answers with a pairing code, run: {lodger} pairing approve CODE"
    if kind.is_spoofable:
        note(f"A sender can be faked there, and an owner has your shell, so be only a member.\n{approve}")
    elif not kind.is_outside:
        note(f"{approve} --role owner")


def _ask_owner(form: str) -> str | None:
    hint = "Your own id or address there, or - to be given a pairing code when you first write"
    while (owner := ask(hint, default=_NONE)) != _NONE:
        if re.fullmatch(form, owner):
            return owner
        note("That is no id there. If you don't know yours, answer -.")
    return None
