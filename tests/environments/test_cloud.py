"""Each provider's real SDK, against a double of its server that runs the commands here."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
import tarfile
from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace
from support.chat_server import calls, say
from support.daytona_server import DaytonaDouble
from support.modal_server import ModalDouble
from support.remote import OWNER, RemoteConformance, run, runs_here, unique_sleep, until
from support.runloop_server import RunloopDouble
from support.sandbox_double import KEY
from support.served import MEMBER, OTHER, Served
from support.telegram_server import TelegramServer

from lodger import Agent, ToolResult
from lodger.core.errors import UsageError
from lodger.environments import Command, Daytona, Modal, Runloop
from lodger.environments.cloud import project
from lodger.environments.environment import Boundary
from lodger.environments.settings import EnvironmentSettings
from lodger.extensions import Coding, Permissions
from lodger.testing import ScriptedModel, call

DOUBLES = {"modal": ModalDouble, "daytona": DaytonaDouble, "runloop": RunloopDouble}
TABLE = '[environments.cloud]\nkind = "{kind}"\nfolder = "{folder}"\nupload = "."'


def only(*kinds):
    return pytest.mark.parametrize("kind", kinds)


@pytest.fixture(params=DOUBLES)
def kind(request):
    return request.param


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Whatever an SDK might send elsewhere is stopped before its name is looked up, and fails the test."""
    strangers, look_up = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strangers.append(host)
            raise socket.gaierror
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("MODAL_", "DAYTONA_", "RUNLOOP_")):
            monkeypatch.delenv(name)
    yield
    assert not strangers


@pytest.fixture
def double(kind, only_loopback, home, tmp_path_factory, monkeypatch):
    with DOUBLES[kind](tmp_path_factory.mktemp("cloud")) as double:
        for name, value in double.variables.items():
            monkeypatch.setenv(name, value)
        yield double


@pytest.fixture
def settings(kind, double):
    return EnvironmentSettings(kind)


@pytest.fixture
def turn(settings, double, home):
    """Runs a turn as a new process would, and returns the results of its calls, or why it failed."""

    async def turn(*steps, session="s", store=home / "store.db", extensions=(), secrets=(), **changes):
        coding = Coding(double.folder, replace(settings, **changes).build())
        model, extensions = ScriptedModel(*steps, "Done."), [coding, *extensions]
        async with Agent(model, extensions=extensions, store=store, auto_approve=True, secrets=secrets) as agent:
            if reason := (await agent.session(session).run("Go.")).reason:
                return [reason]
            results = [each.text for each in await agent.session(session).events() if isinstance(each, ToolResult)]
        return results[-len(steps) :]

    return turn


@asynccontextmanager
async def opened(settings, double, **changes):
    environment = replace(settings, **changes).build().for_session(Boundary(str(double.folder), str(double.root)))
    try:
        yield environment
    finally:
        await environment.close()


def bash(command):
    return call("bash", command=command)


def wants(command):
    return calls(("bash", {"command": command}))


class TestConformance(RemoteConformance):
    @pytest.fixture
    def leftovers(self, double):
        return double.running

    async def test_nothing_outlives_a_killed_owner(self, settings, boundary, double):
        """Here that takes the provider's timer."""
        sleep = unique_sleep()
        with subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
            try:
                script = f"trap '' TERM HUP; {sleep} & echo started; wait"
                owner.stdin.write(pickle.dumps((replace(settings, idle=4), boundary, script)))
                owner.stdin.close()
                assert owner.stdout.readline() == b"started\n"
            finally:
                owner.kill()
        while double.running():
            double.call(double.run_timers())
            await asyncio.sleep(0.2)
        assert not runs_here(sleep) and len(double.stored()) == 1


async def test_the_coding_tools_work_and_a_later_process_finds_their_files(turn, double):
    edit = call("edit", path="a.txt", old_text="one", new_text="two")
    first = await turn(call("write", path="a.txt", content="one\n"), edit, bash("cat a.txt; pwd"))
    assert first[-1] == f"two\n{double.folder}"
    assert not double.running() and not double.folder.exists()
    assert await turn(call("grep", pattern="two"), bash("ls")) == ["a.txt:1:two", "a.txt"]
    assert len(double.stored()) == 1


async def test_sessions_have_a_sandbox_each_even_under_one_id_in_two_stores(turn, double, home):
    await turn(bash("touch mine"))
    assert await turn(bash("ls"), session="other") == await turn(bash("ls"), store=home / "2.db") == ["[No output.]"]
    assert await turn(bash("touch theirs; ls"), session="other") == ["theirs"]
    assert len(set(double.stored())) == 3


async def test_a_creation_whose_answer_is_lost_leaks_no_second_sandbox(turn, double):
    double.loses_next_creation = True
    assert "Could not start" in (await turn(bash("true")))[0] and len(double.running()) == 1
    assert await turn(bash("echo here")) == ["here"]
    assert len(double.stored()) == 1 and not double.running()


async def test_a_sandbox_that_has_vanished_is_replaced_and_the_model_told(turn, double):
    await turn(bash("touch old"))
    double.lose_everything()
    (result,) = await turn(bash("ls; echo listed"))
    assert result.startswith("listed") and "this is a new one" in result


async def test_deleting_a_session_deletes_its_sandbox_alone(turn, settings, double, home):
    await turn(bash("true"), session="other")
    others = double.stored()
    await turn(bash("true"))
    async with Agent(
        ScriptedModel(), extensions=[Coding(double.folder, settings.build())], store=home / "store.db"
    ) as agent:
        await agent.session("s").delete()
    assert double.stored() == others


async def test_a_sandbox_of_no_session_is_deleted_on_closing(settings, double):
    async with opened(settings, double) as environment:
        await environment.stat("/")
        assert len(double.stored()) == 1
    assert not double.stored()


@pytest.mark.parametrize("network", [None, True])
async def test_the_network_is_off_unless_asked_for(settings, double, network):
    async with opened(settings, double, network=network, image="some-image") as environment:
        assert (await environment.containment()).holds_network == (not network) and not double.boxes
        await environment.stat("/")
        (box,) = double.running()
        assert double.has_network(box) == bool(network)
        assert "some-image" in repr((box.request, getattr(double, "images", ""))) and KEY not in repr(box.request)


@only("daytona")
async def test_a_sandbox_with_a_network_never_passes_for_one_without(turn):
    await turn(bash("true"), network=True)
    assert "made with another `network`" in (await turn(bash("true")))[0]


@only("runloop")
async def test_a_policy_that_was_opened_is_not_used_and_a_closed_one_is_shared(turn, double):
    double.add_policy("lodger-no-network", allowed_hostnames=["example.org"])
    for session in "ab":
        await turn(bash("true"), session=session)
    assert not any(map(double.has_network, double.boxes.values())) and len(double.policies) == 2


async def test_it_runs_while_a_command_does_and_stops_when_idle(settings, double):
    async with opened(settings, double, idle=3) as environment:
        silent = asyncio.create_task(run(environment, double.folder, "sleep 5; echo kept >a"))
        while not silent.done():
            double.call(double.run_timers())
            await asyncio.sleep(0.2)
        assert silent.result() == (0, "")
        await until(lambda: not double.running())
        process = await environment.spawn(Command("grep kept a", str(double.folder)), lambda _: None)
        assert await process.wait() == 0 and "stopped while idle" in process.remarks()[0]


async def test_a_sandbox_that_the_provider_stops_is_started_again(settings, double):
    async with opened(settings, double) as environment:
        process = await environment.spawn(Command("touch a; echo; sleep 600", str(double.folder)), lambda _: None)
        await until((double.folder / "a").exists)
        double.running()[0].stop()
        assert await process.wait() > 128 and not await process.is_running()
        assert await run(environment, double.folder, "ls") == (0, "a\n")


@only("daytona", "runloop")
async def test_streams_that_break_lose_and_repeat_nothing(settings, double):
    double.cuts_streams, data = True, os.urandom(500_000)
    async with opened(settings, double) as environment:
        await environment.write(f"{double.folder}/a", data)
        assert await environment.read(f"{double.folder}/a", len(data) + 1) == data


@only("daytona")
async def test_dropped_output_is_an_error(settings, double):
    async with opened(settings, double) as environment:
        await environment.stat("/")
        double.drops_output = True
        with pytest.raises(OSError, match="dropped output"):
            await environment.stat("/")


async def test_a_wrong_key_is_named_and_not_shown(settings, double, kind, monkeypatch):
    name = next(name for name, value in double.variables.items() if value == KEY)
    monkeypatch.setenv(name, "wrong-key-0123456789")
    async with opened(settings, double) as environment:
        with pytest.raises(OSError, match=rf"Invalid credentials: .*masked secret.*Check .*{name}") as caught:
            await environment.stat("/")
    assert "wrong-key" not in str(caught.value)


@only("daytona")
async def test_an_upload_leaves_out_what_is_ignored_denied_or_secret(turn, double, tmp_path):
    files = {
        ".gitignore": "build/",
        "src/run.sh": "echo ran",
        "build/large": "",
        ".git/config": "",
        "src/.env.local": "",
        "private/notes": "",
        "keys.txt": f"The key is {KEY}.",
        "more.txt": "some-other-secret",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "src/run.sh").chmod(0o755)
    (tmp_path / "link").symlink_to(tmp_path / "private")
    os.mkfifo(tmp_path / "pipe")
    options = {"upload": str(tmp_path), "secrets": ["some-other-secret"]}
    script = "src/run.sh; find . ! -type d | sort; echo changed >src/run.sh"
    (result,) = await turn(bash(script), extensions=[Permissions(deny=["read(private)"])], **options)
    assert result.startswith("ran\n./.gitignore\n./link\n./src/run.sh\n") and "keys.txt, more.txt" in result
    assert await turn(bash("cat src/run.sh"), **options) == ["changed"]


@only("daytona")
async def test_an_upload_that_was_cut_short_is_done_again(turn, tmp_path):
    (tmp_path / "a").write_text("whole")
    await turn(bash("mkdir .lodger-upload; echo half >a"))
    assert await turn(bash("ls -A; cat a"), upload=str(tmp_path)) == ["a\nwhole"]


@only("daytona")
@pytest.mark.parametrize(("name", "cause"), [("", "has over 1 files"), ("missing", "not a folder")])
async def test_a_bad_upload_is_refused_and_leaves_nothing_running(settings, double, tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(project, "MAX_FILES", 1)
    for each in "ab":
        (tmp_path / each).touch()
    async with opened(settings, double, upload=str(tmp_path / name)) as environment:
        with pytest.raises(OSError, match=cause):
            await environment.stat("/")
        assert not double.running()


@pytest.mark.parametrize("arguments", [{"image": ""}, {"image": "a\nRUN b"}, {"idle": 0}, {"idle": 10**6}])
@pytest.mark.parametrize("provider", [Modal, Daytona, Runloop])
def test_bad_arguments_are_refused(provider, arguments):
    with pytest.raises(UsageError):
        provider(**arguments)


class TestCommand:
    @pytest.fixture(autouse=True)
    def configured(self, lodger, double, kind, monkeypatch):
        """The keys are in .env alone."""
        lodger.configure(TABLE.format(kind=kind, folder=double.folder))
        with (lodger.home / ".env").open("a") as dotenv:
            for name, value in double.variables.items():
                if "KEY" in name or "TOKEN" in name:
                    monkeypatch.delenv(name)
                    dotenv.write(f"{name}={value}\n")

    def test_a_killed_run_is_resumed_in_its_sandbox_which_goes_with_the_session(self, lodger, double):
        (lodger.project / "a").write_text("uploaded\n")
        sleep = unique_sleep()
        lodger.will(wants(f"echo more >>a; {sleep}"), wants("cat a"), say("Done."))
        with lodger.start("--env", "cloud", "--yes", "-p", "Go.", stdin=subprocess.DEVNULL) as process:
            try:
                asyncio.run(until(lambda: runs_here(sleep) or process.poll() is not None))
            finally:
                process.kill()
        (session,) = lodger.json("sessions", "list")
        lodger("-r", session["id"], "--yes", "-p")
        assert lodger.said[-1] == "uploaded\nmore" and not runs_here(sleep)
        assert len(double.stored()) == 1 and not double.running()
        lodger("sessions", "delete", session["id"], "--yes")
        assert not double.stored()

    @only("modal")
    def test_in_the_service_each_member_has_a_sandbox_that_outlasts_a_restart(self, lodger, double):
        with TelegramServer(is_strict=False) as telegram:
            served = Served(lodger, telegram)
            try:
                served.start('[roles.member]\nenvironment = "cloud"\n[learning]\nreviews = false')
                assert served.ask(MEMBER, "Go.", wants("echo mine >a"), say("Made.")) == "Made."
                served.stop(signal.SIGTERM)
                assert not double.running()
                served.start().ask(MEMBER, "Look.", wants("cat a"), say("Seen."))
                assert lodger.said[-1] == "mine"
                served.stop(signal.SIGTERM)
                served.start().ask(OTHER, "Look.", wants("ls"), say("Nothing."))
                assert lodger.said[-1] == "[No output.]" and len(double.stored()) == 2
            finally:
                served.stop()
        assert "raceback" not in served.log and KEY not in served.log

    @only("daytona")
    def test_download_saves_an_archive_and_overwrites_nothing(self, lodger):
        lodger.will(wants("echo made >b"), say("Done."))("--env", "cloud", "--yes", "-p", "Go.")
        lodger("-c", "-p", "/download ~/out.tar.gz", env={"HOME": str(lodger.project)})
        assert "File exists" in lodger("-c", "-p", "/download out.tar.gz", status=2).stderr
        with tarfile.open(lodger.project / "out.tar.gz") as archive:
            assert archive.extractfile("./b").read() == b"made\n"

    @only("daytona")
    def test_without_its_key_a_session_is_still_deleted_and_the_sandbox_named(self, lodger, double):
        lodger.will(say("Done."))("--env", "cloud", "-p", "Go.")
        (lodger.home / ".env").write_text("")
        (session,), (name,) = lodger.json("sessions", "list"), double.stored()
        said = lodger("sessions", "delete", session["id"], "--yes").stderr
        assert "DAYTONA_API_KEY" in said and f"Delete {name} at Daytona yourself" in said
        assert not lodger.json("sessions", "list")

    @only("runloop")
    def test_the_key_is_masked_in_any_session_which_loads_no_sdk(self, lodger):
        (lodger.project / "a").write_text("key-from-the-environment")
        variables = {"DAYTONA_API_KEY": "key-from-the-environment", "PYTHONPROFILEIMPORTTIME": "1"}
        imports = lodger.will(calls(("read", {"path": "a"})), say("Done."))(
            "--env", "local", "-p", "Go.", env=variables
        ).stderr
        assert lodger.said[-1].strip() == "[masked secret]"
        assert "lodger.environments" in imports and "environments.cloud" not in imports and "runloop" not in imports
