"""What comes back, and what is never touched."""

import os

import pytest

from lodger.testing import call

COMMIT = "git init -q; git add -A; git commit -qm first"


async def test_bytes_modes_links_and_names_come_back_exactly(shop):
    for name in [b"-rf", b"a b\n\t\"'", b":(glob)*", b"caf\xe9", "广西".encode(), b"git~1", b"back\\slash"]:
        (shop.folder / os.fsdecode(name)).write_bytes(b"one\r\ntwo\n$Id: x $\0")
    shop.by_hand(r"""
        printf 'a\r\nb\r\n' > crlf; echo '* text=auto eol=lf ident working-tree-encoding=UTF-16' > .gitattributes
        echo 1 > run; chmod 755 run; echo 1 > private; chmod 600 private; touch empty
        mkdir -p deep/er; echo 1 > deep/er/file; ln -s deep link; ln -s nowhere dangling; mkfifo pipe
    """)
    before = shop.files()
    await shop.turn("find . -mindepth 1 -delete; mkdir run; echo 2 > run/file; echo 2 > deep; echo 2 > link")
    after = shop.files()
    assert str(await shop.undo()).encode()
    assert shop.files() == before
    await shop.redo()
    assert shop.files() == after


async def test_a_change_of_mode_alone_is_undone(shop):
    shop.by_hand("echo 1 | tee a b; chmod 600 a; chmod 644 b")
    before = shop.files()
    await shop.turn("sleep 1.1; chmod 644 a; chmod +x b")  # git keeps a file's times in whole seconds
    await shop.undo()
    assert shop.files() == before


async def test_the_users_repository_is_not_touched_and_its_settings_not_obeyed(shop, user, monkeypatch):
    shop.by_hand(f"echo 0 > a; echo 0 > b; {COMMIT}; echo staged > a; git add a")
    trap = shop.root / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {shop.root}/sprung\n")
    trap.chmod(0o755)
    settings = f"[core]\nfsmonitor={trap}\nautocrlf=true\n[filter.x]\nclean={trap}\n[diff]\nexternal={trap}\n"
    for config in (user / ".gitconfig", shop.folder / ".git/config"):
        config.write_text(config.read_text() + settings)
    shop.by_hand(f"echo '* filter=x' > .gitattributes; mkdir bin; cp {trap} bin/git; cp {trap} .git/hooks/pre-commit")
    monkeypatch.setenv("PATH", f"{shop.folder}/bin:bin:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_INDEX_FILE", str(shop.folder / ".git/index"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(user / ".gitconfig"))
    before = shop.files()
    await shop.turn("echo 1 > a; rm b")
    assert "+1" in await shop.checkpoints.diff(shop.session)
    await shop.undo()
    assert shop.files() == before and not (shop.root / "sprung").exists()


@pytest.mark.parametrize("by_the_turn", [True, False])
async def test_a_restore_never_writes_through_a_link(shop, by_the_turn):
    shop.by_hand("mkdir d ../outside; echo 0 | tee d/old file; echo safe | tee ../outside/{old,new}")
    swap = "rm -r d file; ln -s ../outside d; ln -s ../outside/old file"
    await shop.turn("echo 1 | tee d/old d/new file", swap if by_the_turn else "true")
    shop.by_hand("true" if by_the_turn else swap)
    undone = await shop.undo()
    assert [path.read_text() for path in (shop.root / "outside").iterdir()] == ["safe\n"] * 2
    assert shop.texts() == {"file": "0"} and not (shop.folder / "file").is_symlink()
    assert undone.left == ({} if by_the_turn else {"d/old": "something is in its way"})


async def test_files_in_nested_repositories_are_covered(shop):
    shop.by_hand(f"mkdir -p lib/inner; cd lib/inner; echo 0 > a; {COMMIT}; cd ..; git init -q; echo 0 > b")
    shop.by_hand("git init -q bare")
    before = shop.files()
    await shop.turn("echo 1 | tee lib/inner/a lib/new bare/new; rm lib/b")
    await shop.undo()
    assert shop.files() == before


@pytest.mark.parametrize("edit", ["rm .gitignore", ": > .gitignore"])
async def test_a_file_that_a_turn_stops_ignoring_is_not_taken_for_new(shop, edit):
    shop.by_hand("printf '.env\\nbuild/\\n' > .gitignore; mkdir build only; echo 0 | tee .env build/x only/.env")
    before = shop.files()
    await shop.turn(f"{edit}; echo 1 > only/new")
    assert (await shop.undo()).left == dict.fromkeys([".env", "build/x", "only/.env"], "ignored")
    assert shop.files() == before


async def test_a_turn_cannot_hide_a_change_by_ignoring_the_file(shop):
    shop.by_hand("echo 0 | tee a b")
    await shop.turn("printf 'a\\nb\\n' > .gitignore; echo 1 > a", "true")
    shop.by_hand("echo mine > b")
    await shop.undo()
    assert shop.texts() == {"a": "0", "b": "mine"}


async def test_a_file_that_the_user_comes_to_ignore_is_let_go(shop):
    shop.by_hand("echo 0 > log")
    await shop.turn("true")
    shop.by_hand("echo log > .gitignore")
    await shop.turn("echo 1 | tee log a")
    assert "Not covered by checkpoints: log (ignored)." in str(await shop.undo())
    assert shop.texts() == {".gitignore": "log", "log": "1"}


async def test_a_tools_cache_is_not_worth_a_word(shop):
    await shop.turn("mkdir .pytest_cache; echo '*' > .pytest_cache/.gitignore; touch a")
    undone = await shop.undo()
    assert undone.skipped and str(undone) == "Removed a."


@pytest.mark.parametrize("folder", ["project", "project/part"])
async def test_the_repositorys_rules_hold_and_tracked_files_are_covered_though_ignored(workshop, folder):
    top, shop = workshop(), workshop(folder=folder)
    top.by_hand("printf '*.gen\\n/out\\n/part/out\\n' > .gitignore; git init -q; echo notes > .git/info/exclude")
    shop.by_hand("echo 0 | tee kept.gen other.gen out notes; git add -f kept.gen")
    await shop.turn("echo 1 | tee kept.gen other.gen out notes")
    undone = await shop.undo()
    assert undone.written == ("kept.gen",) and set(undone.skipped) == {"other.gen", "out", "notes"}


async def test_huge_files_are_skipped_named_and_never_overwritten(workshop):
    shop = workshop(max_file_mb=0.001)
    shop.by_hand("seq 1000 > huge; seq 1000 > shrinks; echo 0 > grows")
    await shop.turn("echo 1 > shrinks; seq 1000 > grows")
    assert "huge, shrinks" in shop.notices[0]
    after, undone = shop.files(), await shop.undo()
    assert undone.left == {"grows": "too big", "shrinks": "too big"} and undone.skipped == {"huge": "too big"}
    assert shop.files() == after


async def test_stores_inside_the_project_are_left_out(workshop):
    shop = workshop(folder=".")
    shop.by_hand("echo '!*' > .gitignore")
    await shop.turn(call("write", path="a", content="1"), "echo 1 > stores/stray")
    undone = await shop.undo()
    assert (undone.written, undone.removed) == ((), ("a",))
