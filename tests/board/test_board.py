"""The board from Python."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from lodger import Agent, Input, UsageError
from lodger.environments import Local
from lodger.extensions import Board, Coding, Permissions
from lodger.models import ModelError
from lodger.stores import SQLiteStore
from lodger.testing import ScriptedModel, call


class Workshop:
    """A board whose tasks play the steps that were given for their titles, and then say "Done."."""

    def __init__(self, folder, **options):
        self.store = SQLiteStore(folder / "board.db")
        self.board = Board(self.store, **{"retry_delay": 0} | options)
        self.models, self.begun, self.extensions = {}, [], []

    async def add(self, title, *steps, **fields):
        self.will(title, *steps)
        return (await self.board.add(title, **fields)).id

    def will(self, title, *steps):
        self.models[title] = ScriptedModel(*steps, then="Done.")

    def agent_for(self, task):
        self.begun.append(task.title)
        extensions = [self.board, Coding(task.workspace, Local()), *self.extensions]
        return Agent(
            self.models.setdefault(task.title, ScriptedModel(then="Done.")), extensions=extensions, store=self.store
        )

    async def work(self):
        async with asyncio.timeout(60):
            await self.board.work(self.agent_for, until_idle=True)
        return {task.title: task for task in await self.board.tasks()}

    def heard(self, title):
        return "\n".join(message.text for message in self.models[title].prompts[-1].messages)


@pytest.fixture
def shop(tmp_path):
    shop = Workshop(tmp_path)
    yield shop
    asyncio.run(shop.store.close())


def use(name, **arguments):
    return call("use_tool", name=name, arguments=arguments)


def git(folder, *arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repository(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Begin")
    return folder


async def test_tasks_are_done_by_priority_and_after_what_they_need(shop):
    low = await shop.add("low", "It is 42.", priority=-1)
    await shop.add("later", after=[low], priority=9)
    await shop.add("plain")
    await shop.add("high", priority=3)
    await shop.add("someday", status="backlog")
    tasks = await shop.work()
    assert shop.begun == ["high", "plain", "low", "later"]
    assert (tasks["low"].result, tasks["someday"].status) == ("It is 42.", "backlog")
    assert "It is 42." in shop.heard("later")
    assert len({Path(tasks[title].workspace) for title in shop.begun}) == 4


async def test_a_cycle_is_refused_and_named(shop):
    first = await shop.add("first")
    third = await shop.add("third", after=[await shop.add("second", after=[first])])
    with pytest.raises(UsageError, match=r"cycle.*1 → 3 → 2 → 1"):
        await shop.board.edit(first, after=[third])
    with pytest.raises(UsageError, match="cycle"):
        await shop.board.edit(first, after=["#1"])
    assert (await shop.board.get(first)).after == ()


async def test_two_edits_at_once_make_no_cycle(shop):
    one, other = await shop.add("one"), await shop.add("other")
    edits = shop.board.edit(one, after=[other]), shop.board.edit(other, after=[one])
    assert sum(isinstance(each, UsageError) for each in await asyncio.gather(*edits, return_exceptions=True)) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"title": " "}, "needs a title"),
        ({"title": "x" * 201}, "200 characters"),
        ({"details": "x" * 50_001}, "50,000"),
        ({"priority": 1.5}, "whole number"),
        ({"after": ["7"]}, "no task '7'"),
        ({"after": "12"}, "list of ids"),
        ({"status": "done"}, "backlog or todo"),
    ],
)
async def test_bad_input_is_refused_with_its_cause(shop, fields, cause):
    with pytest.raises(UsageError, match=cause):
        await shop.board.add(**{"title": "Fine"} | fields)
    assert await shop.board.tasks() == []


async def test_a_key_adds_once_and_no_id_comes_back(shop):
    first, again = await asyncio.gather(shop.board.add("a", key="k"), shop.board.add("b", key="k"))
    assert first == again
    later = await shop.add("later", after=[first.id])
    with pytest.raises(UsageError, match="Task 2 waits for task 1"):
        await shop.board.remove(first.id)
    await shop.board.remove(later)
    assert await shop.add("new") == "3"


async def test_repeated_failure_blocks_a_task_until_it_is_moved(shop):
    id = await shop.add("frail", *[ModelError("fatal", "The key is wrong.")] * 3)
    await shop.add("later", after=[id])
    tasks = await shop.work()
    assert shop.begun == ["frail"] * 3 and (tasks["frail"].status, tasks["later"].status) == ("blocked", "todo")
    assert "failed 3 times" in tasks["frail"].note and "The key is wrong." in tasks["frail"].note
    await shop.board.move(id, "todo")
    assert {task.status for task in (await shop.work()).values()} == {"done"}


async def test_a_review_holds_back_what_follows_and_can_send_work_back(shop):
    id = await shop.add("page", "Written.", "Shortened.", review=True)
    await shop.add("later", after=[id])
    assert [task.status for task in (await shop.work()).values()] == ["review", "todo"]
    await shop.board.comment(id, "Too long.")
    await shop.board.move(id, "todo")
    assert (await shop.work())["page"].result == "Shortened."
    assert "Written." in shop.heard("page") and shop.heard("page").count("Too long.") == 1
    await shop.board.move(id, "done")
    assert (await shop.work())["later"].status == "done"


async def test_an_agent_completes_blocks_and_comments(shop):
    await shop.add("a", use("comment_on_task", id="2", text="Mind the gap."), use("complete_task", result="All in."))
    await shop.add("b", use("block_task", reason="I need the key."))
    tasks = await shop.work()
    assert (tasks["a"].status, tasks["a"].result) == ("done", "All in.")
    assert (tasks["b"].status, tasks["b"].note) == ("blocked", "I need the key.")
    assert "Mind the gap." in shop.heard("b")
    await shop.board.move("2", "todo")
    assert (await shop.work())["b"].status == "done"  # the verdict was for its own round


async def test_a_split_task_goes_on_with_its_parts_results(shop):
    parts = [{"title": "left"}, {"title": "right", "after": [1]}]
    whole = await shop.add("whole", use("split_task", parts=parts), "Split.", "Joined.", priority=4)
    shop.will("right", "Right is ready.")
    await shop.add("later", after=[whole], priority=9)
    tasks = await shop.work()
    assert shop.begun == ["whole", "left", "right", "whole", "later"]
    assert (tasks["right"].parent, tasks["right"].priority, tasks["whole"].result) == (whole, 4, "Joined.")
    assert "Right is ready." in shop.heard("whole")


async def test_splitting_has_an_end(shop):
    for title, part in zip("abc", "bcd", strict=True):
        shop.will(title, use("split_task", parts=[{"title": part}, *[{"title": "small"}] * 19]))
    await shop.board.add("a")
    assert list(await shop.work()) == ["a", "b", "small", "c"] and "over 50 parts" in shop.heard("c")


async def test_a_comment_reaches_work_under_way_and_a_move_stops_it(shop):
    async def comment(_):
        await shop.board.comment("1", "Use blue.")
        return call("bash", command="true")

    async def move(_):
        await shop.board.move("1", "backlog")
        await asyncio.sleep(60)

    await shop.add("paint", comment, move)
    task = (await shop.work())["paint"]
    assert "Use blue." in shop.heard("paint") and (task.status, task.result) == ("backlog", "")
    await shop.board.move("1", "todo")
    assert (await shop.work())["paint"].status == "done"


async def test_an_approval_frees_the_worker_and_the_task_goes_on_after_it(shop):
    shop.extensions = [Permissions(ask=["write"])]
    await shop.add("careful", call("write", path="a.txt", content="a"))
    await shop.add("other")
    tasks = await shop.work()
    assert (tasks["careful"].status, tasks["careful"].is_waiting, tasks["other"].status) == ("running", True, "done")
    session = Agent(ScriptedModel(), store=shop.store).session(tasks["careful"].session)
    await session.approve((await session.pending())[0].id)
    task = (await shop.work())["careful"]
    assert task.status == "done" and Path(task.workspace, "a.txt").read_text() == "a"


async def test_each_task_has_a_branch_that_builds_on_those_before_it(shop, repository):
    ids = [await shop.add(name, call("write", path=name, content=name), repository=repository) for name in "ab"]
    await shop.add("c's $(title)", call("bash", command="cat a b > c"), repository=repository, after=ids)
    last = (await shop.work())["c's $(title)"]
    assert git(repository, "show", f"{last.branch}:c") == "ab"
    assert git(repository, "log", "-1", "--format=%s", last.branch) == "c's $(title)"
    assert [each.name for each in repository.iterdir()] == [".git"] and git(
        repository, "rev-list", "--count", "main"
    ) == "1"


async def test_a_conflict_is_left_to_the_agent_and_must_be_resolved(shop, repository):
    ids = [await shop.add(name, call("write", path="same", content=name), repository=repository) for name in "ab"]
    branch = (await shop.work())["b"].branch
    merge = call("bash", command=f"git -c user.name=A -c user.email=a@example.org merge {branch}")
    steps = "I ignore it.", merge, "I leave it.", call("bash", command="echo ab > same"), "Resolved."
    await shop.add("c", *steps, repository=repository, after=ids)
    last = (await shop.work())["c"]
    assert all(each in shop.heard("c") for each in (f"first: {branch}", "not been merged", "same still has a conflict"))
    assert (last.result, git(repository, "show", f"{last.branch}:same")) == ("Resolved.", "ab")


async def test_work_reaches_the_next_task_however_it_was_done(shop, repository):
    (below := repository / "src").mkdir()
    fatal = [ModelError("fatal", "No.")] * 3
    await shop.add("a", call("bash", command="git checkout -qb mine; touch a"), repository=below)
    await shop.add("b", call("bash", command="touch b"), *fatal, repository=repository)
    await shop.add("c", repository=repository, after=["1", "2"])
    await shop.work()
    await shop.board.move("2", "done")
    assert git(repository, "ls-tree", "-r", "--name-only", (await shop.work())["c"].branch).split() == ["b", "src/a"]


async def test_a_worktree_that_was_removed_is_made_again_from_its_branch(shop, repository):
    await shop.add("a", call("bash", command="touch a"), repository=repository, review=True)
    folder = (await shop.work())["a"].workspace
    git(repository, "worktree", "remove", folder)
    await shop.board.move("1", "todo")
    assert (await shop.work())["a"].status == "review" and Path(folder, "a").exists()


async def test_what_changes_during_the_last_reply_is_not_passed_over(shop):
    async def edit(_):
        await shop.board.edit("1", details="In blue.", review=True)
        return "Painted red."

    async def add_need(_):
        await shop.board.edit("1", after=[await shop.add("primer")])
        return "Painted blue."

    await shop.add("paint", edit, add_need, "Primed and painted.")
    task = (await shop.work())["paint"]
    assert shop.begun == ["paint", "paint", "primer", "paint"] and shop.heard("paint").count("now reads") == 1
    assert (task.status, task.result) == ("review", "Primed and painted.")


async def test_a_missing_repository_blocks_only_its_task(shop, tmp_path):
    await shop.add("lost", repository=tmp_path / "gone")
    await shop.add("fine")
    tasks = await shop.work()
    assert "is gone" in tasks["lost"].note and tasks["fine"].status == "done"


async def test_what_was_written_after_outside_content_stays_marked(shop):
    model = ScriptedModel(use("add_task", title="planted"), "Added.")
    session = Agent(model, extensions=[shop.board], store=shop.store).session()
    paused = await session.run(Input.of("A stranger's words", outside=True))
    assert await shop.board.tasks() == []
    await session.approve(paused.pending[0].id)
    await session.resume()
    await shop.add("later", after=["1"])
    await shop.add("apart")
    tasks = await shop.work()
    assert {title: task.is_outside for title, task in tasks.items()} == {"planted": True, "later": True, "apart": False}
    assert shop.models["later"].prompts[0].messages[0].outside


async def test_only_a_tasks_own_session_decides_and_only_the_owner_sees_the_board(shop):
    await shop.add("private")
    model = ScriptedModel(use("complete_task", result="Mine."), "Oh.", use("list_tasks"), "Oh.")
    agent = Agent(model, extensions=[shop.board], store=shop.store)
    await agent.session("task-1-abcdef").run("Go.")
    assert "not at work on a task" in model.prompts[1].messages[-1].text
    await agent.session(scope="guest").run("Go.")
    assert "the owner's" in model.prompts[3].messages[-1].text
