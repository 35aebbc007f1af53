"""The real libraries, with scratch credentials and token endpoints on loopback."""

import asyncio
import hmac
import json
import re
import subprocess
import sys
import threading
from functools import cache
from hashlib import sha256
from urllib.parse import parse_qs, quote

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt
from support.bedrock_server import BedrockServer
from support.clouds import no_clouds  # noqa: F401
from support.fake_server import Answer, FakeServer, Response
from support.gemini_server import GeminiServer
from support.model_conformance import ODD, PROMPT, ignore
from support.savings import SAVINGS, put

from lodger import Input, UsageError
from lodger.models import AwsCredentials, Bedrock, Gemini, GoogleCredentials, ModelError, Prompt

KEYS = {"AWS_ACCESS_KEY_ID": "SCRATCH", "AWS_SECRET_ACCESS_KEY": "scratch-secret", "AWS_SESSION_TOKEN": "scratch-token"}
ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
VERTEX = "/v1/projects/p/locations/global/publishers/google"


async def ask_bedrock(credentials, server):
    model = Bedrock("one", base_url=server.url, model_id=ARN, api_key=credentials)
    return await model.complete(Prompt("", (Input.of(ODD),)), ignore)


async def ask_vertex(credentials, server):
    model = Gemini("gemini-3-pro", base_url=server.url.replace(server.base, VERTEX), api_key=credentials)
    return await model.complete(PROMPT, ignore)


def signer_of(received, secret):
    """The key's id, if the request as it arrived has a right Signature Version 4. It owes nothing to botocore."""
    form = (
        r"AWS4-HMAC-SHA256 Credential=(\w+)/(\d{8}/eu-west-1/bedrock/aws4_request), SignedHeaders=(.+), Signature=(.+)"
    )
    key_id, scope, names, signature = re.fullmatch(form, received.headers["authorization"]).groups()
    assert {"host", *(name for name in received.headers if name.startswith("x-amz-"))} <= set(names.split(";"))
    headers = "".join(f"{name}:{received.headers[name]}\n" for name in names.split(";"))
    request = "\n".join(["POST", quote(received.path), "", headers, names, sha256(received.body).hexdigest()])
    claim = "\n".join(["AWS4-HMAC-SHA256", received.headers["x-amz-date"], scope, sha256(request.encode()).hexdigest()])
    key = f"AWS4{secret}".encode()
    for piece in (*scope.split("/"), claim):
        key = hmac.digest(key, piece.encode(), "sha256")
    return key_id if key.hex() == signature else None


@cache
def private_key():
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    return key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


class TokenServer(FakeServer):
    """Google's token endpoint."""

    def __init__(self, lifetime=3_600, status=200):
        super().__init__()
        self.lifetime, self.status = lifetime, status
        self.asked, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()

    def answer(self, received):
        self.requests.append(jwt.decode(parse_qs(received.body.decode())["assertion"][0], verify=False))
        self.asked.set()
        assert self.may_answer.wait(10)
        token = {"access_token": f"scratch-token-{len(self.requests)}", "expires_in": self.lifetime}
        return Response([json.dumps(token if self.status == 200 else {"error": "invalid_grant"}).encode()], self.status)

    def variables(self, folder):
        account = {"type": "service_account", "client_email": "a@example.org", "private_key": private_key()}
        (folder / "key.json").write_text(json.dumps(account | {"token_uri": self.url, "project_id": "p"}))
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(folder / "key.json")}


async def test_aws_signs_the_path_and_the_bytes_that_arrive():
    credentials = AwsCredentials("eu-west-1", KEYS)
    assert credentials.secrets == {"scratch-secret", "scratch-token"}
    with BedrockServer(Answer("Yes.")) as server:
        assert (await ask_bedrock(credentials, server)).text == "Yes."
    [received] = server.received
    assert signer_of(received, "scratch-secret") == "SCRATCH" and signer_of(received, "another") is None
    assert received.headers["x-amz-security-token"] == "scratch-token"


async def test_aws_reads_the_variables_of_the_process_by_default(monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)
    with BedrockServer(Answer("Yes.")) as server:
        await ask_bedrock(AwsCredentials("eu-west-1"), server)
    assert signer_of(server.received[0], "scratch-secret") == "SCRATCH"


async def test_aws_reads_a_profile_hides_its_token_and_reads_it_again_once_refused(tmp_path):
    file, profile = (
        tmp_path / "keys",
        "[work]\naws_access_key_id={0}\naws_secret_access_key=s{0}\naws_session_token=t{0}",
    )
    variables = {"AWS_PROFILE": "work", "AWS_SHARED_CREDENTIALS_FILE": str(file), "AWS_EC2_METADATA_DISABLED": "true"}
    credentials = AwsCredentials("eu-west-1", variables)
    with BedrockServer() as server:
        server.steps += server.refusal(403, "tFIRST has expired"), Answer("Yes.")
        file.write_text(profile.format("FIRST"))
        with pytest.raises(ModelError, match=r"\*\*\* has expired. Check your AWS credentials"):
            await ask_bedrock(credentials, server)
        file.write_text(profile.format("SECOND"))
        await ask_bedrock(credentials, server)
    assert signer_of(server.received[1], "sSECOND") == "SECOND"


@pytest.mark.parametrize(
    ("variables", "cause"),
    [({}, "Unable to locate"), ({"AWS_ACCESS_KEY_ID": "A"}, "AWS_SECRET_ACCESS_KEY"), ({"AWS_PROFILE": "x"}, r"\(x\)")],
)
async def test_aws_says_what_is_missing(variables, cause):
    with BedrockServer() as server, pytest.raises(ModelError, match=f"{cause}.*aws configure") as caught:
        await ask_bedrock(AwsCredentials("eu-west-1", variables), server)
    assert caught.value.kind == "fatal"


@pytest.mark.parametrize(("lifetime", "tokens_used"), [(3_600, 1), (1, 3)])
async def test_google_shares_a_token_until_it_is_about_to_expire(tmp_path, lifetime, tokens_used):
    with TokenServer(lifetime) as tokens, GeminiServer(then=Answer("Yes.")) as server:
        credentials = GoogleCredentials(tokens.variables(tmp_path) | {"GOOGLE_CLOUD_QUOTA_PROJECT": "payer"})
        await asyncio.gather(*(ask_vertex(credentials, server) for _ in range(3)))
    sent = {each.headers["authorization"] for each in server.received}
    assert sent == {f"Bearer scratch-token-{n + 1}" for n in range(tokens_used)}
    assert tokens.requests[0]["scope"] == "https://www.googleapis.com/auth/cloud-platform"
    assert server.received[0].path == f"{VERTEX}/models/gemini-3-pro:streamGenerateContent?alt=sse"
    assert server.received[0].headers["x-goog-user-project"] == "payer"


async def test_google_finds_gclouds_file_and_leaves_the_loop_free_while_it_waits(tmp_path, monkeypatch):
    with TokenServer() as tokens, GeminiServer(Answer("Yes.")) as server:
        tokens.variables(tmp_path)
        (tmp_path / "key.json").rename(tmp_path / "application_default_credentials.json")
        monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
        tokens.may_answer.clear()
        asking = asyncio.create_task(ask_vertex(GoogleCredentials(), server))
        assert await asyncio.to_thread(tokens.asked.wait, 10) and not asking.done()
        tokens.may_answer.set()
        assert (await asking).text == "Yes."


async def test_google_hides_a_refused_token_and_gets_another(tmp_path):
    with TokenServer() as tokens, GeminiServer() as server:
        server.steps += server.refusal(401, "scratch-token-1 is revoked"), Answer("Yes.")
        credentials = GoogleCredentials(tokens.variables(tmp_path))
        with pytest.raises(ModelError, match=r"\*\*\* is revoked. Check your Google credentials"):
            await ask_vertex(credentials, server)
        await ask_vertex(credentials, server)
    assert server.received[1].headers["authorization"] == "Bearer scratch-token-2"


async def test_google_tells_a_refusal_from_a_broken_connection(tmp_path):
    with GeminiServer() as server, TokenServer(status=400) as tokens:
        credentials = GoogleCredentials(tokens.variables(tmp_path))
        with pytest.raises(ModelError, match=r"invalid_grant.*gcloud auth") as refused:
            await ask_vertex(credentials, server)
        tokens.answer = lambda _: Response(cut=True)
        with pytest.raises(ModelError, match="Check the network") as broken:
            await ask_vertex(credentials, server)
    assert (refused.value.kind, broken.value.kind) == ("fatal", "retry")


@pytest.mark.parametrize("saving", SAVINGS)
async def test_a_google_key_as_people_save_it(tmp_path, saving):
    with TokenServer() as tokens, GeminiServer(Answer("Yes.")) as server:
        credentials = GoogleCredentials(tokens.variables(tmp_path))
        put(tmp_path / "key.json", (tmp_path / "key.json").read_text(), saving)
        assert (await ask_vertex(credentials, server)).text == "Yes."


@pytest.mark.parametrize("content", [None, "not JSON", "[]", '{"type": "service_account"}'])
async def test_google_names_the_remedy_for_a_bad_file(tmp_path, content):
    if content:
        (tmp_path / "key.json").write_text(content)
    credentials = GoogleCredentials({"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "key.json")})
    with GeminiServer() as server, pytest.raises(ModelError, match="set GOOGLE_APPLICATION_CREDENTIALS"):
        await ask_vertex(credentials, server)


async def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    monkeypatch.setitem(sys.modules, "botocore.credentials", None)
    with GeminiServer() as server, pytest.raises(UsageError, match=r"lodger\[vertex\]"):
        await ask_vertex(GoogleCredentials({}), server)
    with BedrockServer() as server, pytest.raises(UsageError, match=r"lodger\[bedrock\]"):
        await ask_bedrock(AwsCredentials("eu-west-1", KEYS), server)


def test_the_libraries_wait_for_first_use():
    program = (
        "import sys; from lodger.models import *; AwsCredentials('eu-west-1'), GoogleCredentials();"
        "assert not sys.modules.keys() & {'botocore', 'google.auth'}"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
