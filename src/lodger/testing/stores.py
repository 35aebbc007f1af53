"""What every store must do."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import reduce

from msgspec.structs import replace

from lodger.core.content import Image, Usage
from lodger.core.events import Branched, Cancel, Compacted, Consulted, Event, Input, Letter, Reply, Saved, TurnEnded
from lodger.core.fold import fold
from lodger.core.state import State
from lodger.stores.store import ConflictError, SessionInfo, Spent, Store, day_of


class StoreConformance:
    """Subclass this in a pytest module that runs async tests, and give it a `store` fixture that is empty."""

    async def test_events_come_back_as_they_went_in(self, store: Store) -> None:
        picture = Image(bytes(range(256)) * 400, "image/png")
        events = _chain(Input.of("广西\0\u2028", picture), Saved("topic", {"a": [1, None]}), Reply.of("x" * 100_000))
        await _start(store, "s", events)
        assert await store.log.read("s") == events
        assert await store.log.read("s", after=2) == events[2:]
        assert await store.log.read("s", after=1, limit=1) == events[1:2]
        assert await store.log.load("s") == _folded(events)
        assert await store.log.load("s", 1) == _folded(events[:1])

    async def test_the_ledger_counts_each_request_once_and_outlasts_the_session(self, store: Store) -> None:
        priced, unpriced = Usage(10, 1, 4, 2, 0.5), Usage(5)
        events = _chain(Reply.of("a", usage=priced, model="m"), Consulted("m", "summary", unpriced))
        await _start(store, "s", events)
        await store.log.create(SessionInfo("fork"), events)
        day = day_of(events[0].time)
        assert await store.log.spending(session="s", since=day) == [Spent(day, "s", "m", 2, 1, priced + unpriced)]
        assert await store.log.spending(session="fork") == await store.log.spending(since="9999") == []
        await store.log.delete("s")
        assert await store.log.spending() == [Spent(day, "", "m", 2, 1, priced + unpriced)]

    async def test_a_write_that_fails_beside_others_is_taken_back_alone(self, store: Store) -> None:
        events, names = _chain(Input.of("a")), ["a", "b", "c"]
        for name in names:
            await store.log.create(SessionInfo(name))
        appends = (store.log.append(n, events, _folded(events), head=0, admit=["gone"] * (n == "b")) for n in names)
        outcomes = await asyncio.gather(*appends, return_exceptions=True)
        assert [isinstance(each, ConflictError) for each in outcomes] == [False, True, False]
        assert [(await store.log.load(name)).head for name in names] == [1, 0, 1]

    async def test_a_session_is_created_once(self, store: Store) -> None:
        assert await store.log.create(SessionInfo("s", "first"), _chain(Input.of("a")))
        assert not await store.log.create(SessionInfo("s", "second"))
        info = await store.log.info("s")
        assert info and (info.title, info.head) == ("first", 1)

    async def test_a_session_from_elsewhere_keeps_its_times(self, store: Store) -> None:
        await store.log.create(SessionInfo("new"))
        await store.log.create(SessionInfo("old", created=1, updated=2))
        new, old = await store.log.sessions()
        assert (old.id, old.created, old.updated) == ("old", 1, 2) and new.created > 2

    async def test_an_unknown_session_is_empty(self, store: Store) -> None:
        assert await store.log.info("s") is None
        assert (await store.log.load("s"), await store.log.read("s"), await store.log.inbox("s")) == (State(), [], [])

    async def test_an_append_must_name_the_head(self, store: Store) -> None:
        events = _chain(Input.of("a"), Reply.of("b"))
        await _start(store, "s", events[:1])
        assert await _conflicts(store.log.append("s", events[1:], _folded(events), head=0))
        assert await store.log.read("s") == events[:1]

    async def test_loading_follows_one_branch_past_compactions(self, store: Store) -> None:
        trunk = _chain(Input.of("a"), Reply.of("b"), Compacted("summary", 2), TurnEnded("done"))
        await _start(store, "s", trunk[:3])
        await store.log.append("s", trunk[3:], _folded(trunk), head=3)
        branch = Branched(seq=5, parent=1)
        await store.log.append("s", [branch], _folded([trunk[0], branch]), head=4)
        assert await store.log.load("s") == _folded([trunk[0], branch])
        assert await store.log.load("s", 4) == _folded(trunk)

    async def test_sessions_are_listed_by_their_last_change(self, store: Store) -> None:
        for name, folder in ("a", "/x"), ("b", "/y"), ("c", "/x"):
            await store.log.create(SessionInfo(name, folder=folder))
        events = _chain(Input.of("hello"))
        await store.log.append("a", events, _folded(events), head=0)
        await store.log.rename("b", "Named")
        assert [(s.id, s.title) for s in await store.log.sessions()] == [("a", ""), ("c", ""), ("b", "Named")]
        assert [s.id for s in await store.log.sessions(folder="/x", limit=1)] == ["a"]
        assert [s.id for s in await store.log.sessions(status="done")] == ["c", "b"]

    async def test_deleting_leaves_other_sessions_whole(self, store: Store) -> None:
        events = _chain(Input.of("shared " * 10_000))
        for name in "ab":
            await _start(store, name, events)
        await store.log.post("a", Letter("k", Cancel()))
        await store.log.delete("a")
        assert (await store.log.info("a"), await store.log.read("a"), await store.log.inbox("a")) == (None, [], [])
        assert await store.log.read("b") == events

    async def test_a_letter_is_admitted_once(self, store: Store) -> None:
        await store.log.create(SessionInfo("s"))
        first, second = Letter("z", Input.of("a")), Letter("a", Cancel())
        assert [await store.log.post("s", letter) for letter in (first, second, first)] == [True, True, False]
        assert await store.log.inbox("s") == [first, second]
        events = _chain(Input.of("a"))
        assert await store.log.append("s", events, _folded(events), head=0, admit=["z"]) == [second]
        assert not await store.log.post("s", first)
        assert not await store.log.withdraw("s", "z")

    async def test_a_withdrawn_letter_undoes_its_admission(self, store: Store) -> None:
        await store.log.create(SessionInfo("s"))
        for key in "ab":
            await store.log.post("s", Letter(key, Cancel()))
        assert await store.log.withdraw("s", "b")
        events = _chain(Input.of("a"))
        assert await _conflicts(store.log.append("s", events, _folded(events), head=0, admit=["a", "b"]))
        assert (await store.log.read("s"), await store.log.inbox("s")) == ([], [Letter("a", Cancel())])
        assert await store.log.post("s", Letter("b", Cancel()))

    async def test_a_lock_has_one_holder(self, store: Store) -> None:
        locks = [lock for lock in await asyncio.gather(*(store.log.lock("s") for _ in range(5))) if lock]
        other = await store.log.lock("t")
        assert len(locks) == 1 and other
        await locks[0].release()
        again = await store.log.lock("s")
        assert again
        await locks[0].release()
        assert await store.log.lock("s") is None
        await asyncio.gather(again.release(), other.release())

    async def test_records_compare_and_set(self, store: Store) -> None:
        first = await store.records.put("n", "k", {"a": 1}, version=0)
        assert await _conflicts(store.records.put("n", "k", 2, version=0))
        second = await store.records.put("n", "k", None, version=first)
        assert await _conflicts(store.records.delete("n", "k", version=first))
        record = await store.records.get("n", "k")
        assert record and (record.value, record.version) == (None, second)
        await store.records.delete("n", "k", version=second)
        assert await store.records.get("n", "k") is None
        assert await store.records.put("n", "k", 3, version=0) not in (first, second)

    async def test_records_are_scanned_by_a_literal_prefix(self, store: Store) -> None:
        for namespace, key in ("n", "a%2"), ("n", "a%1"), ("n", "ab"), ("n", "A%3"), ("other", "a%4"):
            await store.records.put(namespace, key, key)
        assert [record.value for record in await store.records.scan("n", "a%")] == ["a%1", "a%2"]
        assert len(await store.records.scan("n")) == 4

    async def test_a_job_has_one_worker_until_its_lease_runs_out(self, store: Store) -> None:
        assert [await store.queue.put("q", "k", [1]) for _ in range(2)] == [True, False]
        await store.queue.put("q", "later", None, delay=1_000)
        first = await store.queue.claim("q", 1_000)
        assert first and first.payload == [1]
        assert await store.queue.claim("q", 1_000) is None
        assert await store.queue.postpone(first, 0)
        second = await store.queue.claim("q", 1_000)
        assert second and second.attempt == first.attempt + 1
        assert not await store.queue.finish(first) and not await store.queue.postpone(first, 0)
        assert await store.queue.finish(second)
        assert await store.queue.put("q", "k", [2])

    async def test_a_queue_remembers_keys_and_gives_a_dead_workers_jobs_back_in_order(self, store: Store) -> None:
        for key in "abcd":
            await store.queue.put("q", key, key)
        first, *_ = [await store.queue.claim("q", seconds) for seconds in (1_000, 2_000, 1_000)]
        assert first and await store.queue.finish(first, remember=1_000)
        assert not await store.queue.put("q", "a", None) and await store.queue.length("q") == 3
        await store.queue.reclaim("q")
        leases = [await store.queue.claim("q", 1_000) for _ in range(4)]
        assert [each and (each.key, each.attempt) for each in leases] == [("b", 2), ("c", 2), ("d", 1), None]

    async def test_a_lane_lists_what_is_claimed_or_due_and_a_delayed_job_holds_up_none(self, store: Store) -> None:
        for key, lane, delay in ("later", "x", 1_000), ("a", "x", 0), ("b", "y", 0), ("c", "x", 0):
            await store.queue.put("q", key, f"{key}\0", delay=delay, lane=lane)
        first = await store.queue.claim("q", 1_000)
        assert first and (first.key, first.lane) == ("a", "x") and await store.queue.in_lane("q", "x") == ["a\0", "c\0"]
        await store.queue.finish(first)
        assert await store.queue.in_lane("q", "x") == ["c\0"]

    async def test_of_writers_who_name_one_version_only_one_wins(self, store: Store) -> None:
        for version in 0, 1:
            puts = (_conflicts(store.records.put("n", "k\0", number, version=version)) for number in range(8))
            assert (await asyncio.gather(*puts)).count(False) == 1
        assert [record.key for record in await store.records.scan("n")] == ["k\0"]

    async def test_a_scope_has_its_own_sessions_and_keeps_what_it_spent(self, store: Store) -> None:
        events = _chain(Reply.of("a", usage=Usage(cost=0.5), model="m"))
        for name, scope in ("s", ""), ("t", "other"):
            await store.log.create(SessionInfo(name, scope=scope))
            await store.log.append(name, events, _folded(events), head=0)
        assert [each.id for each in await store.log.sessions(scope="other")] == ["t"]
        await store.log.delete("t")
        assert [each.session for each in await store.log.spending(scope="")] == ["s"]
        assert [each.usage.cost for each in await store.log.spending(scope="other")] == [0.5]

    async def test_any_text_can_be_searched_for(self, store: Store) -> None:
        said = 'Why? It\'s in src/a.py, as a,b from 中国广西省 said: "NOT café". Привет, किताब 🎉'
        await _start(store, "s", _chain(Input.of(said), Reply.of("Something else, in the west 西 and wide 广. कुतुब")))
        for query in (
            "it's",
            "src/a.py",
            "a,b",
            "why?",
            "广西",
            '"NOT',
            "said - cafe",
            '"not cafe"',
            "привет",
            "किताब",
            "🎉",
        ):
            assert await _found(store, query) == [("s", 1)], query
        for query in "", "*", "why absent", '"cafe not"', "\0", "\ud800":
            assert await _found(store, query) == [], query

    async def test_a_long_or_odd_message_is_searched_like_any(self, store: Store) -> None:
        await _start(store, "s", _chain(Input.of("\ufdfa" * 40_000), Input.of("the a " * 10_000 + "the heron.toml")))
        assert await _found(store, '"the heron" heron.toml') == [("s", 2)]

    async def test_a_search_sees_what_is_new_and_only_its_own_scope(self, store: Store) -> None:
        events = _chain(Input.of("Is a heron a kind of stork?"), Reply.of("Heron."))
        await _start(store, "s", events[:1])
        await store.log.create(SessionInfo("theirs", scope="ann"), events)
        await store.log.create(SessionInfo("child", parent="s"), _chain(Input.of("heron")))
        assert await _found(store, "heron") == [("s", 1)]
        await store.log.append("s", events[1:], _folded(events), head=1)
        for _ in range(2):
            assert await _found(store, "heron", "ann") == [("theirs", 2), ("theirs", 1)]
            assert await _found(store, "heron") == [("s", 2), ("s", 1)]
            assert await _found(store, "heron", "bob") == []
            await store.index.rebuild()

    async def test_a_message_is_found_once_for_as_long_as_any_fork_has_it(self, store: Store) -> None:
        for name in "abc":
            await store.log.create(SessionInfo(name), _chain(Input.of("heron")))
        assert await store.index.search("", "heron", skip={("b", 1)}) == []
        for name in "abc":
            assert await _found(store, "heron") == [(name, 1)]
            await store.log.delete(name)
        assert await _found(store, "heron") == []

    async def test_closing_loses_nothing(self, store: Store) -> None:
        await store.records.put("n", "k", 1)
        await store.close()
        assert [record.value for record in await store.records.scan("n")] == [1]


def _chain(*events: Event) -> list[Event]:
    return [replace(event, seq=n + 1, parent=n) for n, event in enumerate(events)]


def _folded(events: Sequence[Event]) -> State:
    return reduce(fold, events, State())


async def _start(store: Store, session: str, events: Sequence[Event]) -> None:
    await store.log.create(SessionInfo(session))
    await store.log.append(session, events, _folded(events), head=0)


async def _found(store: Store, query: str, scope: str = "") -> list[tuple[str, int]]:
    return [(hit.session, hit.seq) for hit in await store.index.search(scope, query)]


async def _conflicts(write: Awaitable[object]) -> bool:
    try:
        await write
    except ConflictError:
        return True
    return False
