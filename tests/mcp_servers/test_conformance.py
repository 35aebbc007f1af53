"""The protocol's own conformance suite. docs/mcp.md lists the optional extensions that are left out."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.mcp_peers import PEERS_PATH, program

HERE = Path(__file__).parent
AUTH = """
metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd scope-from-www-authenticate
scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit token-endpoint-auth-basic
token-endpoint-auth-post token-endpoint-auth-none pre-registration 2025-03-26-oauth-metadata-backcompat
2025-03-26-oauth-endpoint-fallback resource-mismatch offline-access-scope offline-access-not-supported
authorization-server-migration iss-supported iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected
iss-normalized metadata-issuer-mismatch client-credentials-basic
"""
OTHERS = """
initialize tools_call elicitation-sep1034-client-defaults sse-retry request-metadata sep-2322-client-request-state
http-standard-headers http-custom-headers http-invalid-tool-headers json-schema-ref-no-deref
json-schema-2020-12-preservation
"""


def conform(scenario, client, folder, *options):
    env = os.environ | {"PATH": PEERS_PATH, "NODE_OPTIONS": f"--require {HERE / 'loopback.cjs'}"}
    command = [program("conformance"), "client", "--command", shlex.join([sys.executable, str(HERE / client)])]
    command += ["--scenario", scenario, "--timeout", "90000", "--verbose", *options]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "OVERALL: PASSED" in done.stderr, done.stderr[-6_000:] + done.stdout[-3_000:]


@pytest.mark.parametrize("scenario", [*OTHERS.split(), *(f"auth/{name}" for name in AUTH.split())])
def test_a_client_scenario(scenario, tmp_path):
    conform(scenario, "conformance_client.py", tmp_path)


@pytest.mark.parametrize("scenario", ["tools_call", "auth/metadata-default", "auth/scope-step-up"])
def test_a_scenario_of_both_protocols_in_the_newer(scenario, tmp_path):
    conform(scenario, "conformance_client.py", tmp_path, "--spec-version", "2026-07-28")


@pytest.mark.parametrize("scenario", ["auth/metadata-default", "auth/scope-step-up"])
def test_the_command_signs_in_and_later_runs_use_its_token(scenario, tmp_path):
    program("curl")
    conform(scenario, "login_client.py", tmp_path)
