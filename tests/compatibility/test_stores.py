"""The second promise of CONTRIBUTING.md: a store that a release wrote opens, whole, in every later one."""

import json
import shutil

import pytest
from sample_store import PIXEL, STORES, agent_on, contents
from support.chat_server import say
from support.checks import assert_valid, texts
from support.served import Served, until
from support.telegram_server import TelegramServer

from lodger import Image
from lodger.environments import SessionFiles
from lodger.stores import SQLiteStore
from lodger.testing import ScriptedModel


@pytest.fixture(params=sorted(STORES.glob("*.db")), ids=lambda file: file.stem)
def sample(request, home):
    """A copy of it is the home's store."""
    shutil.copy(request.param, home / "lodger.db")
    return request.param


def as_far_as(old, new):
    """`new` without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


async def test_it_opens_whole_and_is_searchable(sample, home):
    store, written = SQLiteStore(home / "lodger.db"), json.loads(sample.with_suffix(".json").read_text())
    async with agent_on(store, ScriptedModel()) as agent:
        assert as_far_as(written, await contents(store)) == written
        assert await SessionFiles.of(agent.session("tools")).read_text("/workspace/notes.md") == "The bittern booms."
        assert len(await agent.session("delegated").children()) == 1
        assert (await store.records.get("once", "pay 16")) is not None
        for word, session in {"albatross": "tools", "dunlin": "compacted", "heron": "branched"}.items():
            assert {hit.session for hit in await store.index.search("", word)} == {session}
    await store.close()


async def test_its_sessions_go_on(sample, home):
    store, model = SQLiteStore(home / "lodger.db"), ScriptedModel(then="Done.")
    async with agent_on(store, model) as agent:

        async def heard_in(session):
            assert (await agent.session(session).run("Go on.")).status == "done"
            assert_valid(model.prompts[-1])
            return "\n".join(texts(model.prompts[-1]))

        assert "Three crakes." in await heard_in("delegated")
        assert "plover" in (heard := await heard_in("branched")) and "heron" not in heard
        assert "spoke of waders" in (heard := await heard_in("compacted")) and "dunlin" not in heard
        await heard_in("tools")
        assert Image(PIXEL, "image/png") in model.prompts[-1].messages[0].parts

        waiting = agent.session("waiting")
        await waiting.approve((await waiting.pending())[0].id)
        assert (await waiting.resume()).status == "done"
        assert {"Paid 17.", "Then send the receipt."} <= set(texts(model.prompts[-1]))
    await store.close()


def test_the_service_takes_up_its_people_and_its_work(sample, lodger):
    lodger.server.then = say("Done.")
    assert [job["prompt"] for job in lodger.json("cron", "list")] == ["Say the tides."]
    with TelegramServer() as telegram:
        served = Served(lodger, telegram)
        try:
            served.start()
            assert "This waited in the outbox." in served.next(77).text
            assert served.ask(77, "Hello") == "Done."
            until(lambda: [task["status"] for task in lodger.json("board", "list")] == ["done"])
        finally:
            served.stop()
    assert "Make it blue." in json.dumps(lodger.server.requests)
