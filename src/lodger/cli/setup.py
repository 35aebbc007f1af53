"""`lodger setup`. After any import, every question comes before the first write, so that cancelling changes nothing."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from lodger.cli.asking import agrees, ask, choose
from lodger.cli.console import note
from lodger.cli.import_ import offer
from lodger.cli.parsers import Parser, invocation
from lodger.cli.setup_provider import Candidate, working_model
from lodger.conversation.results import DONE, INTERRUPTED
from lodger.core.errors import LodgerError, UsageError
from lodger.models.local.server import server_command
from lodger.models.providers import Provider, key_variables, with_built_in
from lodger.models.transport import Endpoint
from lodger.profile.dotenv import read_dotenv, with_environment
from lodger.profile.editing import change_settings, set_secret
from lodger.profile.home import home_of
from lodger.profile.profile import download_notice
from lodger.profile.setting_keys import Key
from lodger.profile.settings import Settings, read_settings
from lodger.service.channels import KINDS

_MORE_CHOICES = {"other": "any other host that speaks Chat Completions", "local": "the built-in model; no key"}


class _Plan(Struct):
    settings: dict[Key, Any]
    secrets: dict[str, str] = {}


def parse(arguments: list[str]) -> Namespace:
    about = "Asks for a provider, a key and a model, and tries them. With --profile, it makes a profile that is new."
    parser = Parser(prog="lodger setup", description=about)
    parser.add_argument("channel", nargs="?", metavar="CHANNEL", help=f"connect a chat instead: {', '.join(KINDS)}")
    return parser.runs_bare(_run).parse_args(arguments)


def _run(options: Namespace) -> int:
    home = home_of(options.profile)
    settings, lodger = _current_settings(home, options), invocation(options)
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError("setup needs a terminal. In a script, set a key's variable and use: lodger config set")
    try:
        if not options.channel:
            has_model = offer(options.profile, is_first_setup=not settings.model)
            settings = _current_settings(home, options)
            if has_model:
                note(f"Start with: {lodger}\nTo use another model than {settings.model}, run setup again.")
                return DONE
        note(f"Setting up {home}. Nothing is saved until the end, and Ctrl+C cancels.")
        variables = with_environment(read_dotenv(home / ".env"))
        plan = (
            _plan_channel(options.channel, settings, variables, home)
            if options.channel
            else _interview(settings, variables)
        )
    except (KeyboardInterrupt, EOFError):
        note("\nCancelled. Nothing was changed.")
        return INTERRUPTED
    _save(plan, home)
    if options.channel:
        from lodger.cli.setup_channel import advise_on_pairing

        note(f"Start with: {lodger} serve")
        advise_on_pairing(options.channel, settings.channels.get(options.channel, {}), lodger)
    else:
        note(f"Start with: {lodger}\nTo reach it from a chat: {lodger} setup telegram. For others: {lodger} help setup")
    return DONE


def _current_settings(home: Path, options: Namespace) -> Settings:
    try:
        return read_settings(home / "config.toml")
    except UsageError as error:
        raise UsageError(f"{error}\nMend that first: {invocation(options)} config edit") from error


def _interview(settings: Settings, variables: dict[str, str]) -> _Plan:
    providers = {name: each for name, each in with_built_in(settings.providers).items() if each.base_url}
    options = {name: _described(each, variables) for name, each in providers.items()} | _MORE_CHOICES
    current, _, current_model = (settings.model or "").partition("/")
    while True:
        name = choose("Provider", options, default=current if current in options else "")
        if name == "local":
            plan = _plan_local()
        elif name == "other":
            plan = _plan_hosted(_new_host(providers, variables))
        else:
            usual = current_model if name == current else providers[name].default_model or ""
            plan = _plan_hosted(Candidate(name, providers[name], variables, usual))
        if plan:
            return plan


def _plan_channel(name: str, settings: Settings, variables: dict[str, str], home: Path) -> _Plan:
    from lodger.cli.setup_channel import interview

    answers, secrets = interview(name, settings.channels.get(name, {}), variables, home / "config.toml")
    return _Plan({("channels", name, setting): answer for setting, answer in answers.items()}, secrets)


def _described(provider: Provider, variables: Mapping[str, str]) -> str:
    host = (provider.base_url or "").partition("//")[2].partition("/")[0]
    keys = [name for name in provider.key_variables if variables.get(name)]
    return f"{host}  ({keys[0]} is set)" if keys else host


def _plan_local() -> _Plan | None:
    try:
        server_command()
        notice = download_notice()
    except LodgerError as error:
        note(str(error))
        return None
    if notice and not agrees(f"{notice}\nDownload it at first use?", by_default=True):
        return None
    return _Plan({("model",): "local"})


def _new_host(providers: Mapping[str, Provider], variables: dict[str, str]) -> Candidate:
    taken = {*providers, *_MORE_CHOICES}

    def check_name(name: str) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
            raise UsageError("A name is up to 32 small letters, digits, '_' and '-', and starts with a letter.")
        if name in taken or _variable_for(name) in key_variables(providers):
            raise UsageError(f"There is already a provider with the name {name!r}, or with its key's variable.")

    base_url = ask("Its address, such as http://127.0.0.1:8000/v1", check=lambda text: Endpoint(text, "/models"))
    name = ask("A name for it", default="" if "custom" in taken else "custom", check=check_name)
    variable = _variable_for(name)  # if it is set already, that was for something else
    return Candidate(name, Provider(base_url, variable), variables | {variable: ""}, is_new=True)


def _variable_for(provider: str) -> str:
    return f"{provider.upper().replace('-', '_')}_API_KEY"


def _plan_hosted(candidate: Candidate) -> _Plan | None:
    if not (model := working_model(candidate)):
        return None
    name, provider = candidate.name, candidate.provider
    plan = _Plan({("model",): f"{name}/{model}"}, candidate.answers)
    if candidate.is_new:
        plan.settings["providers", name, "base_url"] = provider.base_url or ""
    if candidate.is_new and candidate.has_key:
        plan.settings["providers", name, "api_key_env"] = provider.key_variables[0]
    return plan


def _save(plan: _Plan, home: Path) -> None:
    """The key goes first, so that the settings never name a model which lacks it."""
    for variable, key in plan.secrets.items():
        set_secret(home / ".env", variable, key)
        note(f"Saved {variable} in {home / '.env'}.")
        if (os.environ.get(variable) or key) != key:
            note(f"Your shell sets another {variable}, which outranks this one until you unset it.")
    change_settings(home / "config.toml", plan.settings)
    saved = f"the model {plan.settings['model',]}" if ("model",) in plan.settings else "the channel"
    note(f"Saved {saved} in {home / 'config.toml'}.")
