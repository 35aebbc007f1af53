"""`lodger doctor`: running the checks, and printing what they find."""

import asyncio
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from textwrap import fill

from msgspec.structs import replace

from lodger.cli.checks import examine
from lodger.cli.console import say, say_json
from lodger.cli.findings import Finding
from lodger.cli.parsers import Parser, invocation
from lodger.conversation.results import DONE, FAILED
from lodger.core.text import harmless


def parse(arguments: list[str]) -> Namespace:
    about = "Checks this installation, and says how to mend it. No model is called. Exits 1 if something is broken."
    parser = Parser(prog="lodger doctor", description=about)
    parser.add_argument("--all", action="store_true", help="show every check in full, and what the sandbox enforces")
    parser.add_argument("--json", action="store_true", help="print one JSON array")
    return parser.runs_bare(_run).parse_args(arguments)


def _run(options: Namespace) -> int:
    with redirect_stdout(sys.stderr):  # an extension may print as it loads
        findings = asyncio.run(examine(options.profile, invocation(options)))
    if options.json:
        say_json(findings)
    elif options.all:
        _say_findings(findings)
    else:
        _say_briefly(findings, invocation(options))
    return FAILED if any(finding.status == "broken" for finding in findings) else DONE


def _say_briefly(findings: list[Finding], lodger: str) -> None:
    """What is well takes a line at most, and what needs the reader comes last."""
    extras = [each for each in findings if each.id.startswith("lodger[")]
    checks = [each for each in findings if each not in extras]
    well = [_first_line(each) for each in checks if each.status == "ok" and not each.detail.startswith("none")]
    absent = [each for each in checks if each.status == "absent"]
    if lacking := [each.id.removeprefix("lodger[").removesuffix("]") for each in extras if each.status != "ok"]:
        absent.append(Finding("extras", "absent", fill(", ".join(lacking)), "If you need one, install lodger[NAME]."))
    troubles = [each for each in checks if each.status in ("warning", "broken")]
    _say_findings([*well, *absent, *troubles])
    broken = ", ".join(each.id for each in troubles if each.status == "broken")
    say(f"\n{f'Broken: {broken}' if broken else 'Nothing is broken'}. For every check in full: {lodger} doctor --all")


def _first_line(finding: Finding) -> Finding:
    first, *rest = finding.detail.split("\n")
    return replace(finding, detail=f"{first} ..." if rest else first)


def _say_findings(findings: list[Finding]) -> None:
    width = max(len(finding.id) for finding in findings)
    for finding in findings:
        margin = f"{finding.status:8} {finding.id:{width}}  "
        text = f"{finding.detail}\n{finding.remedy}".strip()
        say(harmless(margin + text.replace("\n", "\n" + " " * len(margin))))
