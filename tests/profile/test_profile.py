import os

import pytest
from support.chat_server import ChatServer, calls, say
from support.command import CONFIG
from support.savings import SAVINGS

from lodger import UsageError, load_agent
from lodger.conversation.conversation import Conversation, Options
from lodger.profile.anchors import anchor_session
from lodger.profile.profile import Profile


async def key_sent(home, dotenv, save=SAVINGS["plain"]):
    with ChatServer(say("Hello.")) as server:
        (home / "config.toml").write_bytes(save(CONFIG.format(url=server.url)))
        (home / ".env").write_bytes(save(dotenv))
        async with load_agent() as agent:
            assert (await agent.run("Hi.")).output == "Hello."
    assert (home / ".env").read_bytes() == save(dotenv) and "OTHER" not in os.environ
    return server.received[0].headers["authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize("saving", SAVINGS)
async def test_settings_as_people_save_them(home, saving):
    assert await key_sent(home, "WORK_API_KEY=abc\nOTHER=é\n", SAVINGS[saving]) == "abc"


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("export WORK_API_KEY = abc  ", "abc"),
        ("\t WORK_API_KEY=a#b=c # mine", "a#b=c"),
        ("WORK_API_KEY='a \\n# b'# mine", "a \\n# b"),
        ('WORK_API_KEY="a\\"b$c"', 'a"b$c'),
        ('OTHER="two\nWORK_API_KEY=lines"\n\n# WORK_API_KEY=old\nEMPTY= # none\nWORK_API_KEY=it\'s', "it's"),
    ],
)
async def test_the_forms_of_a_dotenv_line(home, line, key):
    assert await key_sent(home, f"# Keys\n{line}\n") == key


async def test_the_environment_outranks_dotenv(home, monkeypatch):
    monkeypatch.setenv("WORK_API_KEY", "outer")
    assert await key_sent(home, "WORK_API_KEY=inner") == "outer"


def test_a_key_alone_chooses_a_model(home):
    (home / ".env").write_text("GROQ_API_KEY=abc")
    assert load_agent().model.name.startswith("groq/")


async def test_the_model_cannot_read_the_home(home):
    with ChatServer(calls(("read", {"path": str(home / ".env")})), say("No.")) as server:
        (home / "config.toml").write_text(CONFIG.format(url=server.url))
        (home / ".env").write_text("WORK_API_KEY=hidden-value")
        async with load_agent() as agent:
            await agent.run("Read it.")
    assert "is protected" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("config.toml", '# modle = 1\n\nmodle = "a/b"', "line 3: modle is not a setting. Did you mean 'model'"),
        ("config.toml", "model = a/b", "not valid TOML.*line 1"),
        ("config.toml", 'thinking = "lots"', "line 1: thinking must be one of: off, minimal"),
        ("config.toml", "[retry]\nattempts = 0", "line 2: retry.attempts is wrong"),
        ("config.toml", '[providers.a]\nbase_url = "x"\n[providers.b]\nbase_url = 1', "line 4: providers.b.base_url"),
        ("config.toml", "[providers.a.models.m]\nprice = { input = 1 }", "line 2: providers.a.models.m.price.*output"),
        ("config.toml", "#" * 1_000_001, "over the limit"),
        (".env", 'A=1\nB="hidden-value', "line 2: expected NAME=value"),
        (".env", "hidden-value", "line 1: expected NAME=value"),
    ],
    ids=range(9),
)
def test_broken_settings_name_the_line(home, name, text, complaint):
    (home / name).write_text(text)
    with pytest.raises(UsageError, match=complaint) as refusal:
        load_agent()
    assert str(home / name) in str(refusal.value) and "hidden-value" not in str(refusal.value)


def test_every_built_in_tool_can_be_described(home, tmp_path, monkeypatch):
    (home / "config.toml").write_text('model = "local"\ntodos = true')
    monkeypatch.chdir(tmp_path)
    tools = load_agent().tools
    assert len(tools) > 20 and all(tool.spec.description and tool.spec.parameters for tool in tools.values())


async def test_a_session_whose_folder_is_on_another_machine_is_not_opened(lodger):
    lodger.will(say("Hello."))("-p", "Hi.")
    profile = Profile()
    profile.store.machine = "here"
    try:
        (earlier,) = await profile.store.log.sessions()
        await anchor_session(profile.store, earlier.id, "there")
        with pytest.raises(UsageError, match="the machine there, and this is here"):
            await Conversation.open(profile, Options(), earlier)
    finally:
        await profile.store.close()
