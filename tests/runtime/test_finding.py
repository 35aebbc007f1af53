import pytest
from support.chat_server import say
from support.mcp_peers import specs_in
from support.website import turn

from lodger import Agent, ToolSet, tool
from lodger.extensions import Recall
from lodger.stores import SQLiteStore
from lodger.testing import ScriptedModel, call

TOOLS = {
    "deleteBranch": "Delete a branch of a repository.",
    "create_branch": "Create a branch.",
    "get_user": "Get a user.",
    "get_user_groups": "Get the groups of a user.",
    "list_urls": "List the URLs.",
    "wetter": "查询天气, or das Wetter für morgen.",
    "brew": "Prepare an espresso.",
}


async def search(query, tools=TOOLS, meaning=False, **model):
    offered = [tool(lambda: None, name=name, description=about) for name, about in tools.items()]
    store, scripted = SQLiteStore(None), ScriptedModel(call("find_tools", query=query), "Done.", **model)
    extensions = [Recall(store, meaning=True)] * meaning
    async with Agent(scripted, tools=[ToolSet("things", offered)], extensions=extensions, store=store) as agent:
        return (await turn(agent.session()))[0].text


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("erase branches", "deleteBranch"),
        ("make a new branch", "create_branch"),
        ("show a person", "get_user"),
        ("url", "list_urls"),
        ("天气", "wetter"),
        ("FÜR", "wetter"),
    ],
)
async def test_other_words_and_forms_find_a_tool(query, first):
    assert next(iter(specs_in(await search(query)))) == first


async def test_names_give_just_those_tools_and_nonsense_gives_the_sets():
    assert list(specs_in(await search("get_user, create_branch"))) == ["create_branch", "get_user"]
    assert await search("*(\\ zzz") == "Nothing matches. More tools can be found with find_tools: things."


async def test_an_answer_is_bounded_and_names_the_next_best():
    many = {f"count_{number}": "Count sheep. " * 100 for number in range(30)}
    roomy, tight = await search("sheep", many), await search("sheep", many, context_window=8_000)
    assert (len(specs_in(roomy)), len(specs_in(tight))) == (8, 2)
    assert "Others, to search for by name: count_8, " in roomy and "count_20" not in roomy


@pytest.mark.real_model
async def test_meaning_finds_what_no_word_does():
    assert "Nothing matches" in await search("coffee")
    assert next(iter(specs_in(await search("coffee", meaning=True)))) == "brew"


def test_the_settings_show_a_hidden_set_and_name_a_mistake(lodger):
    config = lodger.home / "config.toml"
    config.write_text(f'show_tools = ["recall", "schedule", "mcp__elsewhere"]\n{config.read_text()}')
    lodger.will(say("Hi."))("-p", "Hello.")
    (request,) = lodger.server.requests
    assert "search_sessions" in [each["function"]["name"] for each in request["tools"]]
    assert "recall (" not in request["messages"][0]["content"]
    config.write_text(config.read_text().replace("recall", "recal"))
    assert "Did you mean 'recall'?" in lodger("-p", "Hello.", status=2).stderr
