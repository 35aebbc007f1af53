"""Daytona's API. Requests and answers pass through the models that its SDK generates from the API's description."""

import base64
import json
import time

from aiohttp import web
from daytona.v2._gen import api, toolbox
from support.sandbox_double import KEY, HttpDouble

TOKEN = "token-for-one-sandbox"


def parsed(model, body):
    found = model.from_dict(body)
    assert not getattr(found, "additional_properties", None), body
    return found


def answer(model, **fields):
    parsed(model, fields)
    return web.json_response(fields)


class DaytonaDouble(HttpDouble):
    drops_output = False

    @property
    def variables(self):
        return {"DAYTONA_V2_API_URL": self.url, "DAYTONA_API_KEY": KEY}

    def has_network(self, box):
        return not box.request.network_policy.block_all

    async def run_timers(self):
        for box in self.running():
            if time.monotonic() > box.deadline:
                box.stop({"stop": "stopped", "delete": "deleted"}[box.policy.on_timeout.value])

    def routes(self):
        sandbox, process = "/sandboxes/{box}", "/toolbox/{box}/processes"
        return [
            web.post("/sandboxes", self._create),
            web.get("/sandboxes/search", self._search),
            web.get("/sandboxes/batch-wait", self._show_many),
            web.get(sandbox, self._show),
            web.delete(sandbox, self._delete),
            web.post(f"{sandbox}/start", self._start),
            web.post(f"{sandbox}/stop", self._stop),
            web.post(f"{sandbox}/access-token", self._token),
            web.patch(f"{sandbox}/lifecycle-policy", self._put_off),
            web.post(process, self._run),
            web.post(process + "/{run}/stdin", self._write),
            web.get(process + "/{run}/logs", self._follow),
        ]

    def key_for(self, request):
        return TOKEN if request.path.startswith("/toolbox") else KEY

    def _view(self, box):
        sizes = {"cpu": 1, "cores_max": 1, "disk_mib": 1024, "memory_mib": 1024, "port_map": [], "region_id": "here"}
        return self._identity(box) | sizes | {"class": "linux", "persistent": box.request.persistent}

    def _identity(self, box):
        return {"id": box.id, "name": box.name, "status": box.state, "toolbox_proxy_url": f"{self.url}/toolbox"}

    def _arm(self, box, policy):
        box.policy, box.deadline = policy, time.monotonic() + policy.timeout_seconds

    async def _create(self, request):
        wanted, id = parsed(api.CreateSandboxRequest, await request.json()), f"sandbox-{next(self.ids)}"
        box = self.add(id, wanted.labels["name"], wanted, kept=wanted.persistent and self.folder, shelf=id)
        self._arm(box, wanted.lifecycle_policy)
        if self.loses_next_creation:
            self.loses_next_creation = False
            raise web.HTTPInternalServerError
        return answer(api.SandboxCreateOperation, **self._identity(box), wait_cap_seconds=0)

    async def _search(self, request):
        name = json.loads(request.query["labels"])["name"]
        found = [self._view(box) for box in self.boxes.values() if box.name == name]
        return web.json_response({"sandboxes": found, "total": len(found), "total_relation": "eq"})

    async def _show(self, request):
        return answer(api.Sandbox, **self._view(self.box(request)))

    async def _show_many(self, request):
        return answer(api.SandboxList, sandboxes=[self._view(self.boxes[id]) for id in request.query["ids"].split(",")])

    async def _delete(self, request):
        self.box(request).stop("deleted")
        return await self._show(request)

    async def _start(self, request):
        box = self.box(request, "stopped")
        box.start()
        self._arm(box, box.policy)
        return await self._show(request)

    async def _stop(self, request):
        self.box(request, "running").stop()
        return await self._show(request)

    async def _token(self, request):
        lasting = {"expires_at": "2100-01-01T00:00:00Z", "operations": [], "token_type": "Bearer"}
        return answer(api.SandboxAccessToken, access_token=TOKEN, **lasting)

    async def _put_off(self, request):
        box = self.box(request)
        self._arm(box, parsed(api.UpdateSandboxLifecyclePolicyRequest, await request.json()))
        return answer(api.SandboxLifecyclePolicy, id=box.id, lifecycle_policy={"wake_on_request": False})

    async def _run(self, request):
        wanted, id = parsed(toolbox.CreateProcessRequest, await request.json()), f"process-{next(self.ids)}"
        assert wanted.stdin == "open" and not wanted.env
        await self.box(request, "running").run(id, *wanted.argv)
        facts = {"createdAt": "2026-01-01T00:00:00Z", "cwd": "/", "keepLogs": "on_exit_ttl", "truncatedHead": False}
        return answer(toolbox.ProcessDto, id=id, kind="exec", state="running", stdin="open", **facts)

    async def _write(self, request):
        wanted = parsed(toolbox.StdinRequest, await request.json())
        data = base64.b64decode(wanted.data) if wanted.encoding == "base64" else wanted.data.encode()
        await self.box(request, "running").runs[request.match_info["run"]].write(data, is_last=wanted.eof)
        return web.Response(status=204)

    async def _follow(self, request):
        assert request.query["encoding"] == "base64"
        run, response = self.box(request, "running").runs[request.match_info["run"]], await self.events(request)

        async def send(event, model, **fields):
            parsed(model, fields)
            await response.write(f"event: {event}\ndata: {json.dumps(fields)}\n\n".encode())

        async for offset, piece in run.follow(int(request.query.get("cursor", 0))):
            cursor, data = str(offset + len(piece)), base64.b64encode(piece).decode()
            if self.drops_output:
                await send(
                    "warning", toolbox.ProcessWarningEventDto, cursor=cursor, message="", firstAvailableCursor=cursor
                )
                continue
            await send("log", toolbox.LogFrameDto, channel="stdout", cursor=cursor, data=data, timestamp=0)
            if self.cuts_streams:
                return response
        await send("eof", toolbox.ProcessEofEventDto, cursor=str(len(run.output)))
        return response
