"""The service with its HTTP API, in the test's own event loop."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2

from lodger.profile.profile import Profile
from lodger.service.people import People, Person, token_identity
from lodger.service.service import Service
from lodger.web.server import serving

TOKEN = "the-owners-token-0123456789"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


class Client(httpx2.AsyncClient):
    async def read(self, path, **query):
        return (await self.get(path, params=query)).raise_for_status().json()

    async def items(self, path, **query):
        return (await self.read(path, **query))["items"]

    async def create(self, path, **body):
        return (await self.post(path, json=body)).raise_for_status().json()

    async def session(self, **body):
        """Its path."""
        return f"/api/sessions/{(await self.create('/api/sessions', **body))['id']}"

    async def say(self, session, text, **more):
        return await self.create(f"{session}/messages", text=text, wait=True, **more)

    async def comes_to(self, session, status):
        async def has_status():
            now = await self.read(session)
            return now["status"] == status and now["head"] and not now["queued"]

        await until(has_status)


class Api:
    def __init__(self, service, url, stack):
        self.service, self.url, self._stack = service, url, stack
        self.owner = self.client(TOKEN)

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        # There is no TLS here, and loading certificates would take most of a test's time.
        client = Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        client.token = token
        self._stack.push_async_callback(client.aclose)
        return client

    async def person(self, role="member"):
        token = secrets.token_urlsafe()
        await People(self.service.store).admit(Person(token_identity(token), role))
        return self.client(token)

    def openai(self, token=TOKEN, **options):
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=f"{self.url}/v1", api_key=token, http_client=self.client(), **options)


@asynccontextmanager
async def api_of(lodger):
    with (lodger.home / ".env").open("a") as dotenv:
        dotenv.write(f"LODGER_TOKEN={TOKEN}\n")
    service = Service(Profile())
    try:
        async with service.running(), serving(service, "127.0.0.1", 0) as url, AsyncExitStack() as stack:
            yield Api(service, url, stack)
    finally:
        await service.store.close()


async def until(condition):
    async with asyncio.timeout(30):
        while not (found := await outcome if asyncio.iscoroutine(outcome := condition()) else outcome):
            await asyncio.sleep(0.05)
    return found


async def frames(response):
    """Each as its id and its data. A heartbeat is (None, None)."""
    id = None
    async for line in response.aiter_lines():
        field, _, value = line.partition(": ")
        if field == "id":
            id = int(value)
        elif line:
            yield id, json.loads(value) if field == "data" else None
            id = None


async def read_to(stream, kind):
    seen = []
    async for id, data in stream:
        seen.append((id, data))
        if data and data["type"] == kind:
            return seen
    raise AssertionError(f"The stream ended before a {kind}: {seen}")


def refusal(response):
    return response.status_code, response.json()["error"]["code"]
