"""`web_search`, against a double of each service."""

import json
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from support.chat_server import calls, say
from support.website import Page, redirect, results_of, turn

from lodger import Agent, Pause, UsageError
from lodger.extensions import Web
from lodger.testing import ScriptedModel, call

KEY, QUERY, URL = "key-0123456789", "thé & milk?", "https://tea.test/a?b=1&c=2"
TITLE, EXCERPT = "Tea & milk", "Pour the tea first."
DUCKDUCKGO = f"""
<div class="result result--ad"><a class="result__a" href="https://duckduckgo.com/y.js?ad_domain=shop.test">Buy</a>
<a class="result__snippet">Cheap</a></div>
<div class="result"><h2><a rel="nofollow" class="result__a" href="//duckduckgo.com/l/?uddg={quote(URL, "")}&amp;rut=1">
Tea &amp; milk</a></h2><a class="result__url">tea.test</a>
<a class="result__snippet">Pour the <b>tea</b> first.</a></div>
"""
BRAVE_HIT = {"title": "Tea &amp; milk", "url": URL, "description": "Pour the <strong>tea</strong> first."}
LISTED = {"results": [{"title": TITLE, "url": URL, "content": EXCERPT}]}
SERVICES = {  # the path, the answer, the header with the key, and what is asked
    "brave": (
        "/res/v1/web/search",
        {"web": {"results": [BRAVE_HIT]}},
        {"x-subscription-token": KEY},
        {"q": [QUERY], "count": ["3"]},
    ),
    "tavily": ("/search", LISTED, {"authorization": f"Bearer {KEY}"}, {"query": QUERY, "max_results": 3}),
    "exa": (
        "/search",
        {"results": [{"title": TITLE, "url": URL, "highlights": ["Pour the", "tea first."]}]},
        {"x-api-key": KEY},
        {"query": QUERY, "numResults": 3},
    ),
    "searxng": ("/search", LISTED, {}, {"q": [QUERY], "format": ["json"]}),
    "duckduckgo": ("/html/", DUCKDUCKGO, {}, {"q": [QUERY]}),
}


def as_page(answer):
    return answer if isinstance(answer, str | Page) else Page(json.dumps(answer), "application/json")


async def search(site, service, answer):
    site.pages[SERVICES[service][0]] = as_page(answer)
    web = Web(search=service, api_key=KEY, base_url=f"{site.url}/")
    (result,) = await results_of([web], call("web_search", query=QUERY, count=3))
    return result


@pytest.mark.parametrize("service", SERVICES)
async def test_each_service_is_asked_in_its_own_way_and_gives_the_same_form(service, site):
    _, answer, headers, asked = SERVICES[service]
    result = await search(site, service, answer)
    assert (result.text, result.details, result.outside) == (f"1. {TITLE}\n{URL}\n{EXCERPT}", {"results": [URL]}, True)
    (visit,) = site.visits
    sent = (
        json.loads(visit.body)
        if visit.body[:1] == b"{"
        else parse_qs(visit.body.decode() or urlsplit(visit.path).query)
    )
    assert asked.items() <= sent.items()
    assert {name: value for name, value in visit.headers.items() if KEY in value} == headers


async def test_hits_are_few_short_distinct_and_openable(site):
    addresses = ["javascript:go()", None, *(f"https://tea.test/{number // 2}" for number in range(50))]
    result = await search(site, "searxng", {"results": [{"url": url, "content": "word " * 999} for url in addresses]})
    assert result.details["results"] == [f"https://tea.test/{number}" for number in range(3)]
    assert len(result.text) < 2_000


@pytest.mark.parametrize(
    ("service", "answer", "expected"),
    [
        ("brave", {"type": "search"}, "Nothing was found"),
        ("duckduckgo", '<div class="no-results">No results.</div>', "Nothing was found"),
        ("duckduckgo", "<p>Are you a person?</p>", "not a list of results"),
        ("duckduckgo", Page("", status=202), "set one of BRAVE_API_KEY"),
        ("tavily", Page(f"Bad key {KEY}", status=401), "check the key"),
        ("tavily", redirect("/elsewhere"), "status 302"),
        ("exa", Page("", status=429), "rate or credit"),
        ("exa", {"results": [1]}, "not a list of results"),
        ("searxng", Page("", status=403), "search.formats"),
        ("searxng", "<html>", "not a list of results"),
    ],
)
async def test_an_answer_without_hits_says_why(service, answer, expected, site):
    result = await search(site, service, answer)
    assert expected in result.text and KEY not in result.text and len(site.visits) == 1


async def test_a_turn_has_only_so_many_searches_even_across_a_restart(site, tmp_path):
    site.pages["/search"] = as_page(LISTED)

    def agent(*steps):
        web = Web(search="searxng", base_url=site.url, searches_per_turn=2)
        return Agent(ScriptedModel(*steps, then="Done."), extensions=[web], store=tmp_path / "log.db")

    searching = call("web_search", query="tea")
    async with agent([searching] * 3, Pause("Enough for now.")) as first:
        assert (await first.session("s").run("Go.")).status == "paused"
    async with agent(searching, "Done.", searching) as second:
        assert (await second.session("s").resume()).status == "done"
        assert len(site.visits) == 2 and "A turn may make 2 searches" in second.model.prompts[1].messages[-1].text
        assert not (await turn(second.session("s")))[0].is_error


def test_the_usual_key_chooses_the_service_and_is_masked(monkeypatch):
    monkeypatch.setenv("EXA_API_KEY", KEY)
    assert KEY in Agent(ScriptedModel(), extensions=[Web()]).secrets


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": "bing"}, "one of brave, tavily"),
        ({"search": "brave"}, "Set BRAVE_API_KEY"),
        ({"search": "exa", "api_key": "a\nb"}, "line break"),
        ({"search": "searxng"}, "takes its address"),
        ({"search": "searxng", "base_url": "localhost:8888"}, "must begin with http"),
        ({"api_key": KEY}, "Name the service"),
        ({"searches_per_turn": 0}, "from 1 up"),
        ({"timeout": float("nan")}, "seconds"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(UsageError, match=message):
        Web(**options)


def test_the_command_searches_with_the_key_of_its_home(lodger, site):
    site.pages["/search"] = as_page(LISTED)
    with (lodger.home / ".env").open("a") as file:
        file.write(f"MY_SEARCH={KEY}\n")
    lodger.configure(f'[web]\nsearch = "tavily"\napi_key_env = "MY_SEARCH"\nbase_url = "{site.url}"')
    lodger.will(calls(("use_tool", {"name": "web_search", "arguments": {"query": "tea"}})), say("Done."))("-p", "Go.")
    assert URL in lodger.said[-1] and site.visits[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_service_without_its_key_is_hidden(lodger):
    lodger.configure('[web]\nsearch = "brave"')
    lodger.will(calls(("find_tools", {"query": "web search"})), say("Done."))("-p", "Go.")
    assert "web_fetch" in lodger.said[-1] and "web_search" not in lodger.said[-1]
