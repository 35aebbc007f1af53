import pytest
from support.chat_server import calls, say
from support.savings import put

from lodger import Configure, Send, UsageError, load_agent
from lodger.profile.profile import Profile


@pytest.fixture
def furnished(project):
    put(project / ".lodger/config.toml", 'model = "work/small"\n[providers.work.models.small]\ncontext_window = 64000')
    put(project / ".lodger/extensions/rule.py", "def prompt(context):\n    return 'The house rule.'\n")
    put(project / ".lodger/prompts/ship.md", "Ship it.")


def is_loaded(lodger, *flags, **options):
    lodger.will(say("Hi."))(*flags, "-p", "Hello.", **options)
    request = lodger.server.requests[-1]
    settings, extension = request["model"] == "small", "The house rule." in request["messages"][0]["content"]
    assert settings == extension
    return settings


def test_a_project_loads_only_while_it_is_trusted(lodger, furnished):
    assert not is_loaded(lodger, "--yes")
    lodger("trust")
    assert is_loaded(lodger)
    lodger("trust", "--revoke")
    assert not is_loaded(lodger)


def test_trust_covers_subfolders_but_no_project_inside(lodger, project, furnished):
    (project / "src/deep").mkdir(parents=True)
    put(project / "vendor/.lodger/prompts/theirs.md", "Theirs.")
    assert f"{project} is now trusted" in lodger("trust", "src").stderr
    assert is_loaded(lodger, cwd=project / "src/deep")
    assert Profile(folder=project / "vendor").should_ask_trust


async def test_the_trust_command(converse, project, furnished):
    async with converse() as conversation:
        profile = conversation.profile
        assert [path.name for path in profile.untrusted] == ["config.toml", "extensions", "prompts"]
        assert profile.should_ask_trust and profile.loaded == {}
        no, yes = (await conversation.execute("/trust")).choices

        assert await conversation.execute(yes.command) == Configure(reload=True)
        assert await conversation.execute("/ship") == Send("Ship it.")
        assert conversation.profile.loaded == {"Extensions": ["rule"], "Prompts": ["/ship"]}
        assert conversation.profile.untrusted == []

        await conversation.execute(no.command)
        assert "ship" not in conversation.agent.commands
        assert conversation.profile.untrusted and not conversation.profile.should_ask_trust
        with pytest.raises(UsageError, match="yes or no"):
            await conversation.execute("/trust maybe")


@pytest.mark.parametrize("variable", ["LODGER_HOME", "HOME"])
def test_a_home_is_not_a_project(project, furnished, monkeypatch, variable):
    monkeypatch.setenv(variable, str(project / ".lodger" if variable == "LODGER_HOME" else project))
    (project / "notes").mkdir()
    assert Profile().untrusted == Profile(folder=project / "notes").untrusted == []
    assert Profile().loaded.get("Extensions") == (["rule"] if variable == "LODGER_HOME" else None)


def test_broken_project_settings_matter_only_while_trusted(lodger, project):
    file = put(project / ".lodger/config.toml", "\n[retry]\nattempts = 0\n")
    assert not is_loaded(lodger)
    lodger("trust")
    assert f"{file}, line 3" in lodger("-p", "Hello.", status=2).stderr
    lodger("trust", "--revoke")
    assert not is_loaded(lodger)


@pytest.mark.parametrize("text", ["{", "[]", '{"/srv/shop": "no"}', pytest.param("[" * 100_000, id="deep")])
def test_broken_decisions_are_an_error(lodger, home, furnished, text):
    put(home / "trust.json", text)
    with pytest.raises(UsageError, match=r"trust\.json"):
        load_agent()


def test_any_folder_name_can_be_trusted_but_not_a_missing_one(lodger, project):
    odd = project / 'a "b"\nç'
    put(odd / ".lodger/prompts/ship.md", "Ship it.")
    (project / "link").symlink_to(odd)
    lodger("trust", "link")
    assert Profile(folder=odd).loaded == {"Prompts": ["/ship"]}
    assert "is not a folder" in lodger("trust", "missing", status=2).stderr


@pytest.mark.parametrize(
    ("path", "is_held"),
    [
        (".lodger/extensions/new.py", True),
        ("src/../.LODGER/config.toml", True),
        ("src/.lodger/config.toml", True),
        ("shortcut/config.toml", True),
        ("src/linked.py", True),
        ("src/other.txt", False),
        (".lodger.md", False),
    ],
)
async def test_yes_does_not_write_what_a_project_loads(lodger, converse, project, path, is_held):
    for folder in (".lodger/extensions", "src"):
        (project / folder).mkdir(parents=True)
    (project / "shortcut").symlink_to(".lodger")
    (project / ".lodger/extensions/linked.py").symlink_to("../../src/linked.py")
    lodger.will(calls(("write", {"file_path": path, "content": "# new"})), say("Done."))
    async with converse(auto_approve=True) as conversation:
        result = await conversation.session.run("Write.")
    assert [asked.firm for asked in result.pending] == [True] * is_held
    assert (project / path).exists() != is_held


def test_the_listed_instructions_are_those_in_the_prompt(lodger, home, project):
    for file in ("AGENTS.md", "CLAUDE.md", "app/CLAUDE.md", "other/AGENTS.md", ".git/HEAD"):
        put(project / file, f"From {file}.")
    put(home / "AGENTS.md", "From the home.")
    lodger.will(say("Hi."))("-p", "Hello.", cwd=project / "app")
    system = lodger.server.requests[0]["messages"][0]["content"]
    own, *projects = Profile(folder=project / "app").loaded["Instructions"]
    assert own.endswith(f"{home.name}/AGENTS.md") and projects == ["../AGENTS.md", "CLAUDE.md"]
    used = [line for line in system.splitlines() if line.startswith("From ")]
    assert used == ["From the home.", "From AGENTS.md.", "From app/CLAUDE.md."]


def test_print_mode_says_what_it_did_not_load(lodger, home, furnished):
    (home / "extensions").mkdir(exist_ok=True)
    (home / "extensions/broken.py").write_text("tools = [")
    said = lodger.will(say("Hi."))("-p", "Hello.").stderr
    assert "lodger trust" in said and "Skipped" in said and "broken.py" in said
