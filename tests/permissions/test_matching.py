"""What a rule matches, and what is decided when none does. Needs are only judged here."""

import pytest

from lodger import Agent, Ask, Deny, Need, UsageError, tool
from lodger.extensions import Permissions
from lodger.extensions.permissions import verdict_of
from lodger.extensions.permissions.needs import Site, command_needs, reads_outside
from lodger.testing import ScriptedModel

SITE = Site("/home/user/project", "/home/user", protected=("/home/user/.lodger",), guarded=("/opt/extensions",))
SURE, FIRM = Ask("Sure?"), Ask("Sure?", firm=True)


def verdict(*needs, tool="fetch", **rules):
    found = verdict_of([Permissions(**rules).rule_on(tool, need) for need in needs])
    return {Ask: "ask", Deny: "deny", type(None): "allow"}[type(found)]


def asking_to_write(path):
    return Need("write", path, SURE, folders=(SITE.folder, SITE.home))


@pytest.mark.parametrize(
    ("rule", "need", "matches"),
    [
        ("fetch", Need("fetch"), True),
        ("other", Need("fetch"), False),
        ("domain", Need("domain", "example.org"), True),
        ("send", Need("domain", "example.org"), False),
        ("read", Need("read", "/a"), False),
        ("domain(example.org)", Need("domain", "example.org"), True),
        ("domain(example.org)", Need("domain", "example.org:8080"), True),
        ("domain(example.org)", Need("domain", "example.com"), False),
        ("domain(example.org)", Need("send", "example.org"), False),
        ("domain(*.example.org)", Need("domain", "a.example.org"), True),
        ("edit(a)", SITE.need("write", "/home/user/project/a"), True),
        ("write(a)", SITE.need("read", "/home/user/project/a"), False),
        ("read(a)", Need("bash", "a"), False),
        ("bash(*)", SITE.need("write", "/home/user/project/a"), False),
        ("read(~/a)", SITE.need("read", "/home/user/a"), True),
        ("read(~)", SITE.need("read", "/home/user/a"), True),
        ("read(src/a)", SITE.need("read", "/home/user/project/lib/src/a"), False),
        ("Bash(make  all)", Need("bash", "make all"), True),
        ("bash($EDITOR *)", Need("bash", "$EDITOR a"), True),
        ("read(a  b)", SITE.need("read", "/home/user/project/a  b"), True),
    ],
)
def test_what_a_denial_matches(rule, need, matches):
    assert verdict(need, deny=[rule]) == ("deny" if matches else "allow")


@pytest.mark.parametrize(
    ("rule", "need", "matches"),
    [
        ("fetch", Need("fetch", default=SURE), True),
        ("other", Need("fetch", default=SURE), False),
        ("fetch", Need("fetch", default=FIRM), False),
        ("fetch", Need("send", "example.org", SURE), False),
        ("send", Need("send", "example.org", FIRM), True),
        ("fetch", Need("fetch", default=SURE, exact=True), False),
        ("bash(make)", Need("bash", "make", SURE, exact=True), True),
        ("bash(make*)", Need("bash", "make", SURE, exact=True), False),
        ("bash(make)", Need("bash", "make", SURE, grant=""), False),
        ("bash(make)", Need("outside", "make", FIRM), False),
        ("write(*.md)", asking_to_write("/home/user/project/docs/a.md"), True),
        ("write(*.md)", asking_to_write("/home/user/project/a.py"), False),
        ("write(*.md)", asking_to_write("/home/user/a.md"), False),
        ("write(~/notes/**)", asking_to_write("/home/user/notes/a.md"), True),
        ("write(AGENTS.md)", SITE.need("write", "/home/user/project/AGENTS.md"), True),
        ("write(AGENTS.md)", SITE.need("write", "/home/user/project/docs/AGENTS.md"), False),
    ],
)
def test_what_an_allowance_matches(rule, need, matches):
    assert verdict(need, allow=[rule]) == ("allow" if matches else "ask")


def test_a_servers_name_stands_for_its_tools():
    tools = ("mcp__shop__buy", "mcp__shopping__buy")
    assert [verdict(Need(name), tool=name, deny=["mcp__shop"]) for name in tools] == ["deny", "allow"]


@pytest.mark.parametrize(
    ("path", "is_firm"),
    [
        ("/home/user/project/.git/hooks/pre-commit", False),
        ("/home/user/project/.agents/skills/a/run.py", False),
        ("/home/user/project/.mcp.json", True),
        ("/opt/extensions/a.py", True),
    ],
)
def test_changing_what_runs_later_asks_despite_a_broad_rule_and_reading_it_does_not(path, is_firm):
    need = SITE.need("write", path)
    assert (need.default.firm, need.exact, verdict(need, allow=["write(/**)"])) == (is_firm, True, "ask")
    assert verdict(SITE.need("read", path)) == "allow"


@pytest.mark.parametrize(("grant", "offered"), [(None, ("fetch(a)",)), ("fetch(b)", ("fetch(b)",)), ("", ())])
def test_a_rule_that_asks_gives_both_reasons_and_offers_the_needs_grant(grant, offered):
    policy = Permissions(ask=["fetch"])
    both, ours = (policy.rule_on("fetch", Need("fetch", "a", each, grant=grant)).verdict for each in (FIRM, None))
    assert (both.firm, "Sure?" in both.reason, "rule fetch asks" in both.reason) == (True, True, True)
    assert both.rules == ours.rules == offered


def test_leaving_the_sandbox_asks_firmly_and_takes_a_rule_of_its_own():
    needs = command_needs("make all", SITE, leaving=True)
    (ask,) = (need.default for need in needs if need.default)
    assert ask.firm and verdict(*needs, tool="bash", allow=["bash", "bash(make *)"]) == "ask"
    assert verdict(*needs, tool="bash", allow=["outside(make  all)"]) == "allow"
    assert [verdict(*command_needs("", SITE, leaving=each)) for each in (True, False)] == ["ask", "allow"]


def test_the_hosts_that_a_command_names_are_ruled_on():
    assert verdict(*command_needs("curl https://example.org", SITE), deny=["domain(example.org)"]) == "deny"


def test_which_commands_may_print_a_strangers_words():
    scripts = ["curl https://example.org", "gh issue view 1", "ls"]
    assert [reads_outside(SITE.steps(script)) for script in scripts] == [True, True, False]


def test_an_environment_is_told_the_denials_of_one_kind():
    policy = Permissions(deny=["read", "read(.env)", "edit(src/a)", "write(~/b)", "domain(example.org)", "domain"])
    assert policy.denied("read", SITE) == ["/**/.env"]
    assert set(policy.denied("write", SITE)) >= {"/home/user/project/src/a", "/home/user/b"}
    assert policy.denied("domain", SITE) == ["example.org", "*"]


def agent_with(**options):
    tools = [tool(lambda: "", name="plain"), tool(lambda: "", name="deploy", needs=lambda *_: [])]
    return Agent(ScriptedModel(), tools=tools, extensions=[Permissions(**options)])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"after_outside": "deny"}, '"ask" or "allow"'),
        ({"reviewer": "a name"}, "must be a lodger.models.Model"),
        ({"deny": ["plain(a)"]}, "only be named as a whole"),
        ({"deny": ["pl*(a)"]}, "only be named as a whole"),
        ({"deny": ["plian"]}, "Did you mean 'plain'"),
        ({"deny": ["zzz"]}, "There are: plain, deploy"),
        ({"deny": ["later__tool(a)"]}, "names no tool"),
        ({"deny": [7]}, "not a rule"),
        ({"deny": [f"bash({'a' * 995})"]}, "not a rule"),
    ],
)
def test_a_mistake_in_the_policy_fails_at_construction(options, complaint):
    with pytest.raises(UsageError, match=complaint):
        agent_with(**options)


def test_rules_that_can_match_are_accepted_and_the_reviewer_is_the_agents_to_close():
    reviewer = ScriptedModel()
    agent = agent_with(deny=["later__tool", "deploy(live)", f"bash({'a' * 994})"], reviewer=reviewer)
    assert reviewer in agent.models
