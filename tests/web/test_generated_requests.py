"""Requests that schemathesis makes up from the API's own description, sent to a real `lodger serve`."""

import json
import os
import subprocess
import sys

import httpx2
import pytest
from support.chat_server import calls, say
from support.served import TOKEN, Served
from support.telegram_server import TelegramServer

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,"
    "negative_data_rejection,ignored_auth,unsupported_method"
)

# A made-up value must not be run as a command, or name a provider or a folder.
NEVER_SENT = {"NewJob": ("check", "model", "folder"), "NewSession": ("model", "folder"), "NewTask": ("repository",)}


def harmless_description(client):
    description = client.get("/api/openapi.json").raise_for_status().json()
    for body, fields in NEVER_SENT.items():
        for field in fields:
            del description["components"]["schemas"][body]["properties"][field]
    return json.dumps(description)


def real_ids(client):
    """Without them, nearly every request would end at a 404."""
    made = {"sessions": {}, "jobs": {"schedule": "3h", "prompt": "Look."}, "tasks": {"title": "A", "status": "backlog"}}
    ids = {kind: client.post(f"/api/{kind}", json=body).raise_for_status().json()["id"] for kind, body in made.items()}
    paused = client.post(f"/api/sessions/{ids['sessions']}/messages", json={"text": "Write.", "wait": True})
    ids["approvals"] = paused.json()["pending"][0]["id"]
    yield '[parameters]\n"path.of" = "memory"\n'
    for kind, id in ids.items():
        yield f'[[operations]]\ninclude-path-regex = "^/api/{kind}/"\nexclude-method = "DELETE"\n'
        yield f'parameters = {{ "path.id" = "{id}" }}\n'


@pytest.mark.timeout(600)
def test_every_answer_is_one_that_the_description_promises(lodger, tmp_path_factory):
    lodger.asking().will(calls(("write", {"path": "a", "content": "a"}))).server.then = say("Hello.")
    folder, authorization = tmp_path_factory.mktemp("schemathesis"), f"Bearer {TOKEN}"
    with TelegramServer() as telegram:
        served = Served(lodger, telegram).start("[server]\nrequests_per_minute = 100_000")
        try:
            url = served.logged("listening")[0]["url"]
            with httpx2.Client(base_url=url, headers={"authorization": authorization}, trust_env=False) as client:
                (folder / "schemathesis.toml").write_text("".join(real_ids(client)))
                (folder / "openapi.json").write_text(harmless_description(client))
            command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", url]
            command += ["--header", f"Authorization: {authorization}", "--checks", CHECKS]
            command += ["--seed=1", "--max-examples=25", "--phases=coverage,fuzzing", "--generation-database=none"]
            command += ["--exclude-path-regex=/stream$", "--max-redirects=0"]  # a stream never ends
            run = subprocess.run(
                command, cwd=folder, env=os.environ | {"no_proxy": "*"}, capture_output=True, text=True
            )
        finally:
            served.stop()
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in served.log
