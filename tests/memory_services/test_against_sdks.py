"""Each service's own SDK makes the very requests that we make, and reads the double's answers."""

import asyncio
import json
import os
import subprocess

import honcho
import supermemory
from honcho.api_types import SessionPeerConfig
from supermemory.types import SearchResponse
from support.memory_doubles import KEY, HonchoDouble, Mem0Double, SupermemoryDouble
from support.remote import need

from lodger import Agent
from lodger.testing import ScriptedModel

FACT, SAID, REPLY = "Drinks tea", "What do I drink? 广西", "Tea."
WITH_MEM0 = """
import json, sys
from mem0 import MemoryClient

url, key, said, reply = sys.argv[1:]
client = MemoryClient(api_key=key, host=url)
print(json.dumps(client.search(said, filters={"user_id": "lodger"}, top_k=10)))
client.add([{"role": "user", "content": said}, {"role": "assistant", "content": reply}], user_id="lodger")
"""


async def our_requests(double):
    """Of a turn whose saving loses its answer, and of the look that follows."""
    double.facts["lodger"] = [FACT]
    double.fail(double.adding, None)
    async with Agent(ScriptedModel(REPLY), extensions=[double.extension(retry_after=0)]) as agent:
        session = agent.session()
        for step in session.run(SAID), session.close(), session.proceed():
            await step
    ours, double.heard = double.heard, []
    return ours


async def test_mem0(tmp_path):
    python = need("mem0-python")
    variables = os.environ | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(tmp_path)}
    async with Mem0Double.serving() as double:
        ours = await our_requests(double)
        command = [python, "-I", "-c", WITH_MEM0, double.url, KEY, SAID, REPLY]
        found = json.loads(await asyncio.to_thread(subprocess.check_output, command, env=variables))
    assert found["results"][0]["memory"] == FACT
    assert double.heard[0][1] == "/v1/ping/" and double.heard[1:] == ours


async def test_honcho():
    def with_sdk(url, id, turn):
        client = honcho.Honcho(api_key=KEY, base_url=url, workspace_id="lodger")
        user, assistant = client.peer("user"), client.peer("assistant")
        found = user.representation(search_query=SAID, search_top_k=10, max_conclusions=10)
        peers = [(user, SessionPeerConfig(observe_me=True)), (assistant, SessionPeerConfig(observe_me=False))]
        session = client.session(id, peers=peers)
        session.add_messages([user.message(SAID, metadata=turn), assistant.message(REPLY, metadata=turn)])
        return found, session.messages(filters={"metadata": turn}, size=1).items

    async with HonchoDouble.serving() as double:
        ours = await our_requests(double)
        id, turn = ours[2][3]["id"], ours[3][3]["messages"][0]["metadata"]
        found, (message,) = await asyncio.to_thread(with_sdk, double.url, id, turn)
    assert FACT in found and message.content == SAID
    theirs = [each for each in double.heard if not each[1].endswith("/peers")]  # a session makes its peers
    assert all(each in theirs for each in ours) and all(each in ours for each in theirs)


async def test_supermemory():
    def with_sdk(url, id):
        client = supermemory.Supermemory(api_key=KEY, base_url=url)
        found = client.search("lodger", query=SAID, search_mode="memories", limit=10)
        added = client.add("lodger", content=f"user: {SAID}\n\nassistant: {REPLY}", id=id)
        assert added.id == client.documents.get("lodger", id).id
        return SearchResponse.model_validate(found.model_dump(by_alias=True))  # the client itself checks nothing

    async with SupermemoryDouble.serving() as double:
        ours = await our_requests(double)
        found = await asyncio.to_thread(with_sdk, double.url, ours[1][3]["id"])
    assert found.results[0].memory == FACT and double.heard == ours
