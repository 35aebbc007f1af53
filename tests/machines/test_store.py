"""The PostgreSQL store from Python, where it differs from a file."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from procrastinate.schema import SchemaManager
from support.daemons import free_port
from support.http_api import until
from support.postgres import sql

from lodger import Agent, Input, Resumed, UsageError
from lodger.environments import SessionFiles
from lodger.extensions import Coding
from lodger.stores import PostgresStore, SessionInfo, StoreError, Unavailable
from lodger.testing import ScriptedModel, call


async def test_a_session_with_virtual_files_goes_on_in_another_agent(url):
    def agent(*steps):
        return Agent(ScriptedModel(*steps), extensions=[Coding("/", SessionFiles())], store=url)

    async with agent(call("write", path="a", content="herons"), "Written.") as first:
        await first.session("s").run("Write.")
    async with agent(call("read", path="a"), lambda prompt: prompt.messages[-1].text) as second:
        assert "herons" in (await second.session("s").run("Read.")).output
        assert {hit.session for hit in await second.store.index.search("", "heron")} == {"s"}
    assert sql(url, "SELECT count(*) FROM procrastinate_workers") == [(0,)]


@pytest.mark.parametrize("point", ["before an append", "before the tool"])
async def test_a_frozen_driver_that_wakes_after_a_takeover_does_nothing(url, point):
    command = [sys.executable, Path(__file__).with_name("frozen_driver.py"), url, point]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as frozen:
        try:
            assert frozen.stdout.readline() == "frozen\n"
            async with Agent(ScriptedModel("From the successor."), store=url) as agent:
                lock = await until(lambda: agent.store.log.lock("s"))
                head = (await agent.session("s").info()).head
                frozen.send_signal(signal.SIGCONT)  # while the log still ends where it left it
                said = frozen.stdout.read()
                assert (await agent.session("s").info()).head == head
                await lock.release()
                assert (await agent.session("s").resume()).output == "From the successor."
        finally:
            frozen.kill()
    assert said == "This process was silent for too long, so s is no longer its own.\n"


async def test_a_process_frozen_in_a_transaction_holds_up_nobody(url):
    store = PostgresStore(url)
    await store.log.create(SessionInfo("s"))
    program = f"""if True:
        import asyncio, os, signal, psycopg
        from lodger.stores import PostgresStore
        execute = psycopg.Connection.execute
        def freezing(self, query, *more, **options):
            if query == "COMMIT":
                print(flush=True), os.kill(os.getpid(), signal.SIGSTOP)
            return execute(self, query, *more, **options)
        psycopg.Connection.execute = freezing
        asyncio.run(PostgresStore({url!r}).log.rename("s", "Theirs"))"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as frozen:
        try:
            frozen.stdout.readline()
            await store.log.rename("s", "Ours")
        finally:
            frozen.kill()
    assert (await store.log.info("s")).title == "Ours"
    await store.close()


async def test_a_turn_rides_out_a_restart(postgres):
    def restart() -> str:
        postgres.stop()
        postgres.start()
        return "Back."

    async with Agent(ScriptedModel(call("restart"), "Done."), tools=[restart], store=postgres.url()) as agent:
        assert (await agent.session("s").run("Go.")).output == "Done."
        assert not any(isinstance(event, Resumed) for event in await agent.session("s").events())


async def test_a_lane_has_one_job_at_a_time_on_all_machines_and_a_delayed_one_joins_it(url):
    one, other = PostgresStore(url, machine="one"), PostgresStore(url, machine="other")
    await one.queue.put("q", "first", None, lane="x")
    await one.queue.put("q", "delayed", None, lane="x", delay=0.05)
    first = await one.queue.claim("q", 1)
    await asyncio.sleep(0.1)
    assert await other.queue.claim("q", 1) is None
    await one.queue.hand_over(first, "other")
    assert await one.queue.claim("q", 1) is None
    again = await other.queue.claim("q", 1)
    assert (again.key, again.attempt) == ("first", 1)
    await other.queue.finish(again)
    assert (last := await one.queue.claim("q", 1)).key == "delayed" and await one.queue.finish(last)
    await asyncio.gather(one.close(), other.close())


async def test_a_caller_who_gives_up_leaves_no_lock_behind(url):
    store = PostgresStore(url)
    for delay in range(20):
        taking = asyncio.create_task(store.log.lock("s"))
        await asyncio.sleep(delay / 4_000)
        if not taking.cancel():
            await taking.result().release()
        await (await until(lambda: store.log.lock("s"))).release()
    await store.close()


async def test_news_of_any_size_reaches_the_others_in_order(url):
    one, other, heard = PostgresStore(url), PostgresStore(url), []
    with other.news.listening("topic", heard.append):
        await until(lambda: one.news.send("topic", "hello") or heard)
        for value in (values := ["é\0" * 20_000, "same", "same", {"a": 1}]):
            one.news.send("topic", value)
        await until(lambda: heard[-4:] == values)
    await asyncio.gather(one.close(), other.close())


def test_processes_that_start_together_migrate_once(url):
    program = """if True:
        import sys, lodger.stores
        store = lodger.stores.PostgresStore(sys.argv[1])
        print(flush=True), input()
        lodger.run_sync(store.records.put("n", "k", 1))"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", program, url], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 4
    assert sql(url, "SELECT format.version, records.version FROM format, records") == [(1, 4)]


async def test_a_migration_is_made_once_and_whole_or_not_at_all(url, monkeypatch):
    from lodger.stores.postgres import schema

    async def opened():
        try:
            return await (store := PostgresStore(url)).records.put("n", "k", 1)
        finally:
            await store.close()

    await opened()
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE more (a INT); SELECT 1 / 0"])
    with pytest.raises(StoreError, match="division by zero"):
        await opened()
    schema.MIGRATIONS[-1] = "CREATE TABLE more (a INT)"
    assert sorted(await asyncio.gather(opened(), opened())) == [2, 3]
    monkeypatch.undo()
    with pytest.raises(StoreError, match="newer Lodger"):
        await opened()


def test_procrastinates_tables_are_those_that_our_migrations_know():
    newest = max(file.name for file in Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    assert newest.startswith("03.04.00_50"), "Add a migration that applies procrastinate's new ones."


async def test_what_is_no_place_for_a_store_is_refused_with_its_cause(shared_postgres, url):
    sql(url, "CREATE SCHEMA lodger; CREATE TABLE theirs (a INT)")
    latin = shared_postgres.new_database("ENCODING LATIN1 TEMPLATE template0")
    absent = f"postgresql://lodger:hunter2@127.0.0.1:{free_port()}/a"
    causes = {url: "other program's", latin: "LATIN1", absent: "can't be reached.*refused", f"{url}x": "does not exist"}
    for place, cause in causes.items():
        with pytest.raises(StoreError, match=cause) as caught:
            await Agent(ScriptedModel(), store=place).run("Hello.")
        assert "hunter2" not in str(caught.value)
    for password in "hunter2%zz", "a/hunter2", "12/hunter2", "a@hunter2":
        with pytest.raises(UsageError, match="can't be read") as caught:
            PostgresStore(f"postgresql://lodger:{password}@127.0.0.1/a")
        assert "hunter2" not in str(caught.value)


async def test_agents_that_are_never_closed_share_their_connections(url):
    for _ in range(10):
        await (agent := Agent(ScriptedModel("Hello."), store=url)).run("Hi.")
    assert sql(url, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")[0][0] < 10
    await agent.close()


async def test_a_deleted_session_leaves_no_row(url):
    async with Agent(ScriptedModel(then="Noted."), store=url) as agent:
        await (session := agent.session("s")).run(Input.of("zebra " * 5_000))
        await session.follow_up("zebra")
        assert await agent.store.index.search("", "zebras")
        await session.delete()
    for table in "sessions", "events", "blobs", "letters", "passages", "cursors":
        assert sql(url, f"SELECT count(*) FROM {table}") == [(0,)], table


async def test_a_write_whose_outcome_is_unknown_is_not_made_again(url, monkeypatch):
    store, execute = PostgresStore(url), psycopg.Connection.execute
    await store.records.put("n", "k", 1)

    def losing_the_answer(self, query, *more, **options):
        done = execute(self, query, *more, **options)
        if query == "COMMIT":
            self.close()
            raise psycopg.OperationalError
        return done

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="during a write"):
        patch.setattr(psycopg.Connection, "execute", losing_the_answer)
        await store.records.put("n", "k", 2)
    assert (await store.records.get("n", "k")).version == 2
    await store.close()
