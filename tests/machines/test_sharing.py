"""Memory and skills on several machines."""

import asyncio
import os

import pytest
from support.chat_server import calls, say

from lodger.extensions import SharedFolder
from lodger.stores import PostgresStore, SQLiteStore


def test_what_one_machine_learns_another_knows_and_can_take_back(cluster):
    a, b = cluster.machine("a"), cluster.machine("b")
    skill = {"action": "create", "name": "notes", "description": "Write notes.", "text": "Be brief."}
    memory = {"action": "add", "target": "user", "text": "Likes tea."}
    a.will(calls(("memory", memory), ("use_tool", {"name": "skill", "arguments": skill})), say("Saved."))(
        "-y", "-p", "Hi."
    )
    b.will(say("Hello."))("-p", "Hi.")
    assert all(each in cluster.model.requests[-1]["messages"][0]["content"] for each in ("Likes tea.", "Write notes."))
    b("skills", "revert", b.json("skills", "log")[0]["id"])
    assert "notes" not in [each["id"] for each in a.json("skills", "list")] and not (a.home / "skills/notes").exists()


class Pair:
    def __init__(self, url, folder):
        self.stores = [PostgresStore(url) for _ in "ab"]
        self.a, self.b = folder / "a", folder / "b"
        self.shared = [
            SharedFolder(store, "m", each) for store, each in zip(self.stores, (self.a, self.b), strict=True)
        ]
        self.a.mkdir()

    async def agree(self):
        for each in (*self.shared, *self.shared):
            await each.sync()
        files = [{str(f.relative_to(each)): f.read_bytes() for f in each.rglob("*.md")} for each in (self.a, self.b)]
        assert files[0] == files[1]
        return files[0]


@pytest.fixture
def pair(url, tmp_path):
    yield (pair := Pair(url, tmp_path))
    for store in pair.stores:
        asyncio.run(store.close())


async def test_changes_on_both_sides_are_merged(pair):
    (pair.a / "user.md").write_text("- one\n- two\n")
    await pair.agree()
    (pair.a / "user.md").write_text("- two\n- from a\n")
    (pair.b / "user.md").write_bytes("- one\r\n- two\r\n- from b\r\n".encode("utf-16"))
    assert sorted((await pair.agree())["user.md"].decode().splitlines()) == ["- from a", "- from b", "- two"]


async def test_a_clash_loses_neither_text_and_a_change_outlasts_a_deletion(pair):
    for name in "page.md", "gone.md":
        (pair.a / name).write_text("Old.\n")
    await pair.agree()
    (pair.a / "gone.md").unlink()
    for file, text in (
        (pair.a / "page.md", "From a.\n"),
        (pair.b / "page.md", "From b!!\n"),
        (pair.b / "gone.md", "New!!\n"),
    ):
        file.write_text(text)
    files = await pair.agree()
    assert (files.pop("page.md"), files.pop("gone.md"), *files.values()) == (b"From a.\n", b"New!!\n", b"From b!!\n")


async def test_a_script_stays_executable_and_links_and_bad_paths_stay_out(pair, tmp_path):
    (tmp_path / "secret").write_text("Mine.")
    (pair.a / "link").symlink_to(tmp_path / "secret")
    (pair.a / "run").touch(0o700)
    await pair.stores[0].records.put("shared/m", "../secret", "an edition")
    await pair.agree()
    assert (pair.b / "run").stat().st_mode & 0o100 and not (pair.b / "link").exists()
    assert (tmp_path / "secret").read_text() == "Mine."


async def test_an_empty_store_deletes_nothing(pair):
    (pair.a / "user.md").write_text("- one\n")
    await pair.agree()
    await SharedFolder(other := SQLiteStore(), "m", pair.b).sync()
    await SharedFolder(other, "m", pair.b / "../c").sync()
    assert (pair.b / "user.md").read_text() == (pair.b / "../c/user.md").read_text() == "- one\n"


async def test_a_file_and_a_folder_of_one_name_lose_neither(pair):
    (pair.a / "x.md").write_text("A file.")
    (pair.b / "x.md").mkdir(parents=True)
    (pair.b / "x.md/in").write_text("In a folder.")
    for each in (*pair.shared, *pair.shared):
        await each.sync()
    assert (pair.b / "x.md").read_text() == "A file." and next(pair.a.rglob("in")).read_text() == "In a folder."


async def test_a_restored_file_is_no_change_and_one_that_grows_too_large_no_deletion(pair):
    for name in "gone.md", "large.md":
        (pair.a / name).write_text("Old.")
    await pair.agree()
    (pair.b / "gone.md").unlink()
    await pair.shared[1].sync()
    os.utime(pair.a / "gone.md", (1, 1))
    (pair.a / "large.md").write_bytes(bytes(10_000_001))
    for each in pair.shared:
        await each.sync()
    assert not (pair.a / "gone.md").exists() and (pair.b / "large.md").read_text() == "Old."
