"""`lodger store move`."""

import asyncio

import pytest
from support.chat_server import calls, hang, say
from support.cluster import Process
from support.postgres import sql
from support.served import until

from lodger.stores import PostgresStore, SQLiteStore, StoreError, copying


def furnish(lodger):
    lodger.asking().will(say("Herons \0 wade. " * 2_000))("-p", "Tell me of birds.")
    lodger.will(calls(("memory", {"action": "add", "target": "user", "text": "Likes tea."})), say("Noted."))(
        "-p", "Tea."
    )
    lodger.will(calls(("write", {"path": "a", "content": "Hi"})))("-p", "Write.", status=3)
    lodger("board", "add", "Paint", "--backlog")
    lodger("cron", "run", lodger("cron", "add", "0 7 * * *", "Brief me.").stdout.strip())


def holdings(lodger):
    listings = ("sessions", "list"), ("sessions", "search", "heron"), ("approvals", "list"), ("board", "list")
    found = [lodger.json(*each) for each in (*listings, ("cron", "list"), ("usage",), ("memory", "log"))]
    assert all(found)
    return found, [lodger("sessions", "show", each["id"]).stdout for each in found[0]]


def test_everything_goes_there_and_back_and_work_goes_on(lodger, url):
    furnish(lodger)
    before = holdings(lodger)
    assert "Sessions: 3" in lodger("store", "move", url).stdout
    assert holdings(lodger) == before and sql(url, "SELECT count(*) FROM sessions") == [(3,)]

    worker = Process(lodger.will(say("All is calm.")), "worker").ready()
    try:
        until(lambda: worker.logged("job ran"))
        assert "Stop the service" in lodger("store", "move", "sqlite", status=1).stderr
    finally:
        worker.end(15)
    before = holdings(lodger)
    assert "earlier lodger.db" in lodger("store", "move", "sqlite").stderr
    assert holdings(lodger) == before and "store =" not in (lodger.home / "config.toml").read_text()

    lodger("approvals", "approve", lodger.json("approvals", "list")[0]["id"])
    lodger.will(say("Written."))("-r", "Write.", "-p")
    assert (lodger.project / "a").read_text() == "Hi"
    assert "not empty" in lodger("store", "move", url, status=2).stderr


def test_nothing_is_moved_from_under_a_terminal_or_an_api_server(lodger, url):
    turn = Process(lodger.will(hang()), "-p", "Hello.")
    turn.popen.stdin.close()
    try:
        until(lambda: lodger.server.requests)
        assert "Stop the service" in lodger("store", "move", url, status=1).stderr
    finally:
        turn.end()
    lodger("store", "move", url)
    api = Process(lodger, "serve", "--api-only", "--port", "0").ready("listening")
    try:
        assert "Stop the service" in lodger("store", "move", "sqlite", status=1).stderr
    finally:
        api.end()


def test_a_wrong_place_changes_nothing(lodger, url):
    settings = (lodger.home / "config.toml").read_text()
    for place, status, cause in (
        ("sqlite", 2, "already"),
        ("mysql://a", 2, "postgresql://"),
        (f"{url}x", 1, "not exist"),
    ):
        assert cause in lodger("store", "move", place, status=status).stderr
    assert (lodger.home / "config.toml").read_text() == settings


def test_a_copy_that_differs_is_refused_and_the_next_begins_afresh(lodger, url, monkeypatch):
    furnish(lodger)
    source, target, insert = SQLiteStore(lodger.home / "lodger.db"), PostgresStore(url), copying._insert

    def garbling(db, table, rows):
        insert(db, table, [(row[0], "Garbled", *row[2:]) for row in rows] if table.name == "sessions" else rows)

    monkeypatch.setattr(copying, "_insert", garbling)
    with pytest.raises(StoreError, match="differs in sessions"):
        asyncio.run(copying.copy_all(source, target))
    for store in source, target:
        asyncio.run(store.close())
    with pytest.raises(StoreError, match="has not finished"):
        asyncio.run(PostgresStore(url).log.sessions())
    lodger("store", "move", url)
    assert "Garbled" not in lodger("sessions", "list").stdout
