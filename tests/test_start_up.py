"""What the settings don't name is not imported."""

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
