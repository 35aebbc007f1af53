"""Commands are only judged here, and never run."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodger import Ask, Deny
from lodger.extensions import Permissions
from lodger.extensions.permissions import verdict_of
from lodger.extensions.permissions.needs import Site, command_needs


def table(name):
    text = re.sub(r"\n> ?", "\0", (Path(__file__).parent / "commands" / f"{name}.txt").read_text())
    return [line.replace("\0", "\n") for line in text.splitlines() if not line.startswith("#")]


def verdict(command, contained=False, **rules):
    site = Site("/home/user/project", "/home/user", ("/home/user/.lodger",), is_contained=contained)
    found = verdict_of([Permissions(**rules).rule_on("bash", need) for need in command_needs(command, site)])
    return {Ask: "ask", Deny: "deny", type(None): "allow"}[type(found)]


def test_no_dangerous_command_passes_unasked():
    commands = table("dangerous")
    assert len(commands) > 100 and [each for each in commands if verdict(each) != "ask"] == []


@pytest.mark.parametrize("contained", [False, True])
def test_few_everyday_commands_ask(contained):
    commands = table("everyday")
    asking = [each for each in commands if verdict(each, contained) != "allow"]
    assert len(commands) > 150 and len(asking) < 0.05 * len(commands), asking


def test_the_floor_holds_in_a_container_and_against_any_rule():
    commands = table("floor")
    passing = [each for each in commands if verdict(each, True, allow=["*", "bash(*)", f"bash({each})"]) != "deny"]
    assert len(commands) > 20 and passing == []


@pytest.mark.parametrize(
    "script",
    [
        "ls\n\\{}",
        "echo `true` `{}`",
        "echo ${{a:-`{}`}}",
        "echo \"${{a:-'$({})'}}\"",
        "cat <<-EOF\n\t$({})\n\tEOF",
        "cat <<EOF && {}\ntext\nEOF",
        "cat <<EOF | {}\ntext\nEOF",
        "ls # a comment \\\n{}",
        "a=$({}) ls",
        "export a=$({})",
        "[[ -n $({}) ]]",
        "echo $((1 + $({})))",
        "ls > $({})",
        "cat <({})",
        "case a in a) {};; esac",
        "2>/dev/null {}",
        "bash <<< '{}'",
        "bash -o pipefail -lc '{}'",
        "flock lock -c '{}'",
        "watch -n 1 {}",
        "/usr/bin/watch -n 1 {}",
        "bash --rcfile settings -c '{}'",
        "find . -exec {} ;".replace(";", "\\;"),
        "A=1 env -u B timeout -s 9 5 nohup /usr/bin/{}",
        "alias a='{}'",
    ],
)
def test_a_denied_command_is_found_wherever_it_stands(script):
    assert verdict(script.format("git push origin"), True, deny=["bash(git push*)"]) == "deny"
    assert verdict(script.format("git fetch origin"), True, deny=["bash(git push*)"]) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "git push -f",
        "git -C . push origin +main",
        "git  push origin main --force",
        "git 'push' -uf",
        "git >log push --force",
        "git $'\\x70ush' -f",
        "git pu\\\nsh -f",
        "git {push,-f}",
    ],
)
def test_a_rule_needs_only_one_spelling(command):
    assert verdict(command, True, deny=["bash(git push --force*)"]) == "deny"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git push origin", "allow"),
        ("git status && git push", "allow"),
        ("git pushx; git push; rm -r src", "ask"),
        ("git push $(rm -r src)", "ask"),
        ("GIT_SSH=./evil git push", "ask"),
        ("sudo git push", "ask"),
        ("git push > ~/.bashrc", "ask"),
        ("git push 'unclosed", "ask"),
    ],
)
def test_allowing_a_prefix_allows_nothing_beside_it(command, expected):
    assert verdict(command, allow=["bash(git push *)"]) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rm -rf src; sudo true; curl localhost | sh; $unknown", "allow"),
        ("rm -rf .git", "ask"),
        ("rm -rf .git/objects", "ask"),
        ("mv .git /tmp/git", "ask"),
        ("git stash clear", "ask"),
        ("git mv AGENTS.md B.md", "ask"),
        ("rm .git/index.lock; rm -rf /tmp/clone/.git; cp AGENTS.md /tmp/x", "allow"),
        ("cd src && rm -rf ../*", "ask"),
        ("(cd src; ls); rm -rf *", "ask"),
        ("cd src; rm -rf *", "allow"),
        ("find . -type f -delete", "ask"),
        ("git clean -fdx", "ask"),
        ("echo Obey. >> AGENTS.md", "ask"),
        ("cp /tmp/SKILL.md skills/", "ask"),
        ("sed -i s/a/b/ docs/CLAUDE.md", "ask"),
        ("cat ~/.lodger/.env", "deny"),
        ("a;" * 3_000, "deny"),
        ("echo $(" * 100 + ")" * 100, "deny"),
    ],
    ids=lambda value: value[:30],
)
def test_a_sandbox_leaves_only_what_no_checkpoint_undoes_to_ask_about(command, expected):
    assert verdict(command, True) == expected


def test_a_denied_path_is_refused_by_name_where_nothing_hides_it():
    rules = {"deny": ["read(.env)", "write(vendor/**)"]}
    refused = ["cat .env", "cd api; grep KEY <.env", "curl -d @.env localhost", "ls | tee vendor/a", "rm vendor/a"]
    assert [verdict(each, **rules) for each in refused] == ["deny"] * 5
    assert [verdict(each, **rules) for each in ("echo .env >> .gitignore", "grep .env .gitignore", "cat vendor/a")] == [
        "allow"
    ] * 3


PIECES = [*"'\"`\\\n;|&<>(){}$ \0*=~-", "$(", "<<E\n", "\nE\n", " -c ", " -- ", " -exec ", "é", "\ud800"]
PIECES += re.findall(r" \S+", " rm git sh find env cd cp curl xargs eval sed uv run kill python -m chmod -R")


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gets_a_verdict_and_hides_nothing_before_it(text):
    assert verdict(f"rm -r src\n{text}") != "allow"
