"""Real podman, with storage of its own. The docker client talks to a podman service that the tests start."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace
from support.contained import ContainedConformance
from support.far_coding import FarCoding
from support.remote import make_root, need, run, until

from lodger.core.errors import UsageError
from lodger.environments import Command
from lodger.environments.environment import Boundary
from lodger.environments.remote.container import Container
from lodger.environments.settings import EnvironmentSettings

IMAGE = "localhost/lodger-test"
CONFIG = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "{folder}/tmp"
[network]
network_config_dir = "{folder}/networks"
"""


@pytest.fixture(scope="module")
def engine():
    podman, _ = need("podman"), need("runc")
    with tempfile.TemporaryDirectory(dir="/tmp") as name, pytest.MonkeyPatch.context() as patch:  # short, for sockets
        folder = Path(name)
        patch.chdir(folder)  # when memory runs out, podman's monitor leaves a file where it was started
        (folder / "containers.conf").write_text(CONFIG.format(folder=folder))
        (folder / "storage.conf").write_text(f'[storage]\ndriver="vfs"\ngraphroot="{folder}/g"\nrunroot="{folder}/r"\n')
        patch.setenv("CONTAINERS_CONF", f"{folder}/containers.conf")
        patch.setenv("CONTAINERS_STORAGE_CONF", f"{folder}/storage.conf")
        patch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
        (folder / "config.json").write_text("{}")
        patch.setenv("DOCKER_CONFIG", name)
        for name in ("DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"):
            patch.delenv(name, raising=False)
        archive = shutil.make_archive(f"{folder}/image", "tar", make_root(folder / "root", "git"))
        subprocess.run([podman, "import", "--quiet", "--change", "ENV PATH=/bin", archive, IMAGE], check=True)
        yield folder
        subprocess.run([podman, "rm", "--all", "--force"], check=True)


class ContainerConformance(ContainedConformance):
    @pytest.fixture
    def leftovers(self):
        return lambda: subprocess.check_output(["podman", "ps", "--all", "--quiet"]).split()

    async def test_limits_processes_and_can_still_kill_them(self, open_session, boundary, settings, tmp_path):
        environment = open_session(boundary, replace(settings, processes=40))
        assert "at most 40 processes" in (await environment.containment()).enforced
        output = bytearray()
        process = await environment.spawn(
            Command("for n in $(seq 60); do sleep 600 & done", str(tmp_path)), output.extend
        )
        assert await process.wait() and b"fork" in output
        await process.kill()
        assert not await process.is_running()
        orphans = "for n in $(seq 100); do (true &); sleep 0.01; done"
        assert await run(environment, tmp_path, orphans) == (0, "")

    async def test_a_command_that_can_not_start_harms_no_other(self, open_session, boundary, settings, tmp_path):
        shutil.copy(need("dash"), tmp_path / "sh")  # busybox would run its own setsid
        environment = open_session(boundary, replace(settings, arguments=(f"--env=PATH={tmp_path}:/bin",)))
        other = await environment.spawn(Command("echo $$ >id; sleep 600", str(tmp_path)), print)
        await until(lambda: (tmp_path / "id").exists() and (tmp_path / "id").read_text())
        (tmp_path / "setsid").write_text(f"#!/bin/sh\nexit {(tmp_path / 'id').read_text()}")  # a status is no id
        (tmp_path / "setsid").chmod(0o755)
        with pytest.raises(ConnectionError, match="can't start"):
            await run(environment, tmp_path, "true")
        assert await other.is_running()

    async def test_limits_memory(self, open_session, boundary, settings, tmp_path):
        environment = open_session(boundary, replace(settings, memory="64m"))
        assert "at most 64 MiB of memory" in (await environment.containment()).enforced
        assert (await run(environment, tmp_path, "dd if=/dev/zero of=/dev/null bs=200M count=1"))[0] == 128 + 9

    async def test_admits_what_arguments_undo(self, open_session, boundary, settings):
        loose = replace(settings, arguments=("--user=0", "--cap-add=CHOWN", "--pids-limit=-1"))
        gaps = (await open_session(boundary, loose).containment()).gaps
        assert {"commands have capabilities", "no limit on processes", "no limit on memory"} <= set(gaps)

    async def test_says_how_to_pull_a_missing_image(self, open_session, boundary, settings):
        with pytest.raises(OSError, match=f"Run `{settings.kind} pull localhost/missing`"):
            await open_session(boundary, replace(settings, image="localhost/missing")).stat("/")

    async def test_starts_again_after_it_was_removed(self, environment, tmp_path, leftovers):
        running = await environment.spawn(Command("sleep 600", str(tmp_path)), print)
        await asyncio.to_thread(subprocess.run, ["podman", "rm", "--force", *leftovers()], check=True)
        assert await running.wait() > 128 and not await running.is_running()
        after = await environment.spawn(Command("true", str(tmp_path)), print)
        assert await after.wait() == 0 and "has ended" in after.remarks()[0]


class TestPodman(ContainerConformance, FarCoding):
    @pytest.fixture
    def settings(self, engine):
        return EnvironmentSettings("podman", image=IMAGE)


@pytest.fixture(scope="module")
def service(engine):
    need("docker")
    with subprocess.Popen(["podman", "system", "service", "--time=0", os.environ["DOCKER_HOST"]]) as service:
        while service.poll() is None and not (engine / "socket").exists():
            time.sleep(0.05)
        yield
        service.terminate()


class TestDockerClient(ContainerConformance):
    odd_name = "a b: c=d"  # podman's service for docker clients stumbles over quotes and commas

    @pytest.fixture
    def settings(self, service):
        return EnvironmentSettings("docker", image=IMAGE)


async def test_a_missing_program_is_not_taken_for_a_missing_file(tmp_path):
    environment = Container(IMAGE, program=f"{tmp_path}/podman").for_session(Boundary(str(tmp_path), str(tmp_path)))
    with pytest.raises(FileNotFoundError, match="Install it"):
        await environment.stat("/")


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"kind": "docker"}, "needs `image`"),
        ({"kind": "podman", "image": "a", "host": "b"}, "has no `host`"),
        ({"kind": "podman", "image": "--privileged"}, "name of an image"),
        ({"kind": "podman", "image": "a", "memory": "lots"}, "a size such as"),
        ({"kind": "podman", "image": "a", "processes": 0}, "at least 16"),
        ({"kind": "apptainer", "image": "a", "processes": 99}, "has no `processes`"),
        ({"kind": "apptainer", "image": "docker://a"}, "apptainer pull"),
        ({"kind": "ssh", "host": "a", "network": False}, "has no `network`"),
    ],
)
def test_settings_that_do_not_fit_are_refused(table, complaint):
    with pytest.raises(UsageError, match=complaint):
        msgspec.convert(table, EnvironmentSettings).build()
