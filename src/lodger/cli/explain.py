"""`lodger approvals explain`: what would be decided about a command, which is never run."""

import os
from argparse import Namespace
from pathlib import Path

from lodger.cli.console import say, say_json, say_table
from lodger.conversation.results import DONE
from lodger.core.text import mend
from lodger.extensions.coding.access import is_outward, script_needs
from lodger.extensions.permissions import Ruling, verdict_of
from lodger.extensions.permissions.needs import Site
from lodger.profile.profile import Profile
from lodger.profile.trial import tried_environment
from lodger.runtime.extension import Ask, Deny
from lodger.runtime.grants import Grants

_BY = {"default": "by default", "floor": "by the floor", "grant": "by your approval of"}


async def explain(profile: Profile, options: Namespace) -> int:
    script, permissions = mend(" ".join(options.command)), profile.permissions()
    grants = await Grants(profile.store, mend(str(profile.folder))).rules()
    site = Site(os.path.realpath(profile.folder), os.path.realpath(Path.home()), (os.path.realpath(profile.root),))
    async with tried_environment(profile, options.env) as environment:
        containment = await environment.containment()
        leaving = environment.outside() is not None and is_outward(script, site)
        cases = {(containment.kind if containment else "local"): (environment, leaving)}
        if not (leaving or options.json) and (outside := environment.outside()):
            cases["local"] = outside, False
        for place, case in cases.items():
            rulings = [permissions.rule_on("bash", need, grants) for need in await script_needs(script, site, *case)]
            rulings = [each for each in rulings if each.need.kind == "bash" or each.verdict or each.rule]
            if options.json:
                say_json([_as_object(ruling) for ruling in rulings])
            else:
                say(f"{'Without a sandbox' if place == 'local' else f'In {place}'}: {_word(verdict_of(rulings))}")
                say_table([("", _word(each.verdict), _named(each), _why(each)) for each in rulings])
    return DONE


def _word(verdict: Ask | Deny | None) -> str:
    return "allow" if verdict is None else "ask" if isinstance(verdict, Ask) else "deny"


def _named(ruling: Ruling) -> str:
    return f"{ruling.need.kind}({ruling.need.subject})"


def _why(ruling: Ruling) -> str:
    by = f"{_BY.get(ruling.by, f'by the {ruling.by} rule')} {ruling.rule}".strip()
    return f"{by}: {ruling.verdict.reason}" if ruling.verdict and not ruling.rule else by


def _as_object(ruling: Ruling) -> dict[str, object]:
    reason = ruling.verdict.reason if ruling.verdict else None
    return {
        "id": _named(ruling),
        "verdict": _word(ruling.verdict),
        "by": ruling.by,
        "rule": ruling.rule,
        "reason": reason,
    }
