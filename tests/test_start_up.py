"""What the settings don't name is not imported, and what is imported calls nobody."""

import re
import subprocess
import sys

import pytest
from support.chat_server import say

OPTIONAL = re.compile(
    r"lodger\.(importing|service\.channels|environments\.cloud|extensions\.(memory_services|homeassistant))"
    r"|lodger\.profile\.reach\.accounts|aiohttp|modal|daytona|runloop_api_client"
)
STARTS = {
    "command": "from lodger.cli import main; sys.argv[1:] = ['-p', 'Hello']; sys.exit(main())",
    "library": "import lodger; lodger.load_agent().run_sync('Hello')",
}


@pytest.mark.parametrize("start", STARTS)
def test_a_default_start_imports_no_importer_channel_cloud_sandbox_or_memory_service(lodger, start):
    lodger.will(say("Hi"))
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {STARTS[start]}"
    command = [sys.executable, "-c", script]
    modules = subprocess.check_output(command, cwd=lodger.project, stdin=subprocess.DEVNULL, text=True).split()
    assert lodger.server.requests and "lodger.profile.assemble" in modules
    assert not list(filter(OPTIONAL.match, modules))


@pytest.mark.parametrize("module", ["recall.embedding", "voice.whisper"])
def test_onnxruntime_is_told_not_to_report_to_its_maker_before_it_loads(module, tmp_path, monkeypatch):
    """The real one would begin at its import, so a stand-in takes its place."""
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    (tmp_path / "onnxruntime.py").write_text("import os; print(os.getenv('ORT_DISABLE_TELEMETRY')); raise SystemExit")
    command = [sys.executable, "-c", f"import lodger.extensions.{module}"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "1\n"
