"""The first promise of CONTRIBUTING.md: a program written against a release keeps working."""

import pytest
import surface

from lodger import Agent
from lodger.cli.subcommands import SUBCOMMANDS


@pytest.fixture(scope="module")
def facts():
    return surface.facts()


def test_nothing_public_was_removed_or_changed(facts):
    gone = "\n".join(sorted(surface.recorded() - facts))
    assert not gone, f"Programs rely on these. If they must go, run scripts/reference.py --breaking.\n{gone}"


def test_additions_are_recorded(facts):
    new = "\n".join(sorted(facts - surface.recorded()))
    assert not new, f"If these are to be public for good, run scripts/reference.py to record them.\n{new}"


def test_a_new_required_argument_and_a_lost_command_count_as_breaks(facts, monkeypatch):
    monkeypatch.setattr(Agent, "close", lambda self, how: None)
    monkeypatch.delitem(SUBCOMMANDS, "trust")
    gone = facts - surface.facts()
    assert {"python lodger.Agent.close requires ()", "command lodger trust --revoke takes 0"} <= gone
