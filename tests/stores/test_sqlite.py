import asyncio
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from lodger import Agent
from lodger.extensions import Compaction
from lodger.stores import SQLiteStore, StoreError
from lodger.testing import ScriptedModel, StoreConformance, call


class TestInMemory(StoreConformance):
    @pytest.fixture
    def store(self):
        return SQLiteStore()


class TestOnDisk(StoreConformance):
    @pytest.fixture
    def store(self, tmp_path):
        store = SQLiteStore(tmp_path / "new folder" / "a?b#c.db")
        yield store
        asyncio.run(store.close())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "lodger.db"


async def talk(file, *prompts, **options):
    async with Agent(ScriptedModel(then="Noted.", context_window=2_000), store=file, **options) as agent:
        for prompt in prompts:
            await agent.session("s").run(prompt)
        return await agent.session("s").state()


def sql(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement).fetchall()


async def test_the_first_format_is_migrated_by_those_who_open_it_together(file):
    from lodger.stores.sqlite.schema import APPLICATION_ID, MIGRATIONS

    job = """INSERT INTO jobs VALUES (1, 'service.work', 'k', CAST('["s",{"a":"é"}]' AS BLOB), 0, 0)"""
    for statement in (*MIGRATIONS[0], job, f"PRAGMA application_id = {APPLICATION_ID}", "PRAGMA user_version = 1"):
        sql(file, statement)
    stores = [SQLiteStore(file) for _ in range(4)]
    leases = await asyncio.gather(*(store.queue.claim("service.work", 60) for store in stores))
    assert [(each.lane, each.payload) for each in leases if each] == [("s", {"a": "é"})]
    await asyncio.gather(*(store.close() for store in stores))


async def test_the_file_is_private_and_in_wal_mode(file):
    await talk(file, "Hello.")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert sql(file, "PRAGMA journal_mode") == [("wal",)]


async def test_a_deleted_session_leaves_no_trace_in_any_file(file):
    async with Agent(ScriptedModel(then="Noted."), store=file) as agent:
        await agent.session("kept").run("Hello.")
        session = agent.session("s")
        await session.run("zebra-secret")
        await session.run("zebra-secret " * 5_000)
        await session.follow_up("zebra-secret")
        assert await agent.store.index.search("", "zebra")
        await session.delete()
        assert not [path for path in file.parent.rglob("*") if path.is_file() and b"zebra" in path.read_bytes()]


async def test_large_content_is_stored_once(file):
    async with Agent(ScriptedModel(then="Noted.", context_window=10**7), store=file) as agent:
        await agent.session("s").run(os.urandom(500_000).hex())
        for _ in range(10):
            await agent.session("s").fork()
    assert file.stat().st_size < 3_000_000


@pytest.mark.parametrize("harm", ["UPDATE snapshots SET version = 0", "UPDATE snapshots SET state = x'7b'"])
async def test_a_snapshot_is_only_a_cache(file, harm):
    state = await talk(file, *["words " * 300] * 8, extensions=[Compaction()])
    assert sql(file, "SELECT count(*) FROM snapshots") != [(0,)]
    sql(file, harm)
    assert await talk(file) == state


async def test_loading_starts_at_the_last_compaction(file):
    state = await talk(file, *["words " * 300] * 8)
    sql(file, "DELETE FROM events WHERE seq = 2")
    assert await talk(file) == state


@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        ("PRAGMA user_version = 99", "newer Lodger"),
        ("PRAGMA application_id = 7", "other program's"),
        ("DELETE FROM events WHERE seq = 2", "damaged"),
        ("UPDATE events SET parent = 4 WHERE seq = 2", "damaged"),
        ("UPDATE events SET body = x'7b22' WHERE seq = 2", "damaged"),
    ],
)
async def test_a_store_that_cannot_be_trusted_is_refused_and_kept(file, harm, complaint):
    await talk(file, "Hello.")
    sql(file, harm)
    events = sql(file, "SELECT * FROM events")
    with pytest.raises(StoreError, match=complaint) as refusal:
        await talk(file, "Again.")
    assert str(file) in str(refusal.value)
    assert sql(file, "SELECT * FROM events") == events


async def test_many_processes_can_make_one_store_at_once(file):
    program = (
        "import sys, lodger, lodger.testing as t\n"
        "print(lodger.Agent(t.ScriptedModel(then='ok'), store=sys.argv[1]).session('s').run_sync('Hi.').output)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", program, file], stdout=subprocess.PIPE) for _ in range(6)]
    assert [process.communicate()[0] for process in processes] == [b"ok\n"] * 6
    assert (await talk(file)).messages[-1].text == "ok"
    assert len((await talk(file)).messages) == 12


def test_a_forked_child_can_use_its_parents_agent(file):
    program = (
        "import os, sys, lodger, lodger.testing as t\n"
        "agent = lodger.Agent(t.ScriptedModel(then='ok'), store=sys.argv[1])\n"
        "agent.run_sync('Hi.')\n"
        "os.wait() if os.fork() else print(agent.run_sync('Hi.').output)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, file], timeout=60) == b"ok\n"


async def test_snapshots_do_not_pile_up(file):
    await talk(file, *["words " * 300] * 24)
    assert sql(file, 'SELECT count(*) FROM events WHERE CAST(body AS TEXT) LIKE \'{"type":"compacted"%\'')[0][0] > 2
    assert sql(file, "SELECT count(*) FROM snapshots") == [(2,)]


async def test_a_step_that_waits_for_another_process_does_not_hold_up_the_event_loop(file, monkeypatch):
    monkeypatch.setattr("lodger.stores.sqlite.database._QUICK_SECONDS", 1_000)  # whatever the disk
    holding = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); d.execute('BEGIN IMMEDIATE'); print(); input()"
    with ExitStack() as stack:

        async def hold() -> str:
            other = stack.enter_context(subprocess.Popen([sys.executable, "-uc", holding, file], stdin=-1, stdout=-1))
            other.stdout.readline()
            asyncio.get_running_loop().call_later(0.1, other.communicate, b"\n")  # only a loop that runs lets go
            return "Held."

        async with Agent(ScriptedModel(call("hold"), "Done."), tools=[hold], store=file) as agent:
            assert (await agent.run("Go.")).output == "Done."
