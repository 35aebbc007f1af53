"""Runloop's API. Requests are checked against its SDK's parameter types, and answers are made of its models."""

import time
from functools import cache

from aiohttp import web
from pydantic import TypeAdapter
from runloop_api_client import types
from runloop_api_client.types import devboxes
from support.sandbox_double import KEY, HttpDouble

STATUS = {"running": "running", "stopped": "suspended", "deleted": "shutdown"}
NOTHING = {
    **dict.fromkeys(("allow_agent_gateway", "allow_all", "allow_devbox_to_devbox"), False),
    **dict.fromkeys(("allow_mcp_gateway", "allow_runloop_mirrors"), False),
    "allowed_cidrs": [],
    "allowed_hostnames": [],
}
adapter = cache(TypeAdapter)


async def parsed(parameters, request, **from_path):
    body = await request.json()
    adapter(parameters).validate_python(body | from_path, extra="forbid")
    return body


def answer(model):
    return web.json_response(model.to_dict())


class RunloopDouble(HttpDouble):
    """With `cuts_streams` it repeats input, as its SDK warns that it may, and output when a stream is resumed."""

    def __init__(self, root):
        super().__init__(root)
        self.policies = {}

    @property
    def variables(self):
        return {"RUNLOOP_BASE_URL": self.url, "RUNLOOP_API_KEY": KEY}

    def has_network(self, box):
        policy = self.policies.get(box.request["launch_parameters"].get("network_policy_id"))
        return not policy or policy.egress.to_dict() != NOTHING

    async def run_timers(self):
        """At its least helpful: whatever runs counts as activity."""
        for box in self.running():
            rule = box.request["launch_parameters"]["lifecycle"]["after_idle"]
            if time.monotonic() > box.used + rule["idle_time_seconds"] and not box.processes():
                box.stop({"suspend": "stopped", "shutdown": "deleted"}[rule["on_idle"]])

    def add_policy(self, name, **egress):
        id = f"policy-{next(self.ids)}"
        view = types.NetworkPolicyView(id=id, name=name, egress=NOTHING | egress, create_time_ms=0, update_time_ms=0)
        return self.policies.setdefault(id, view)

    def routes(self):
        devbox = "/v1/devboxes/{box}"
        return [
            web.get("/v1/network-policies", self._list_policies),
            web.post("/v1/network-policies", self._create_policy),
            web.get("/v1/devboxes", self._list),
            web.post("/v1/devboxes", self._create),
            web.post(f"{devbox}/wait_for_status", self._wait),
            web.post(f"{devbox}/keep_alive", self._keep_alive),
            web.post(f"{devbox}/suspend", self._suspend),
            web.post(f"{devbox}/resume", self._resume),
            web.post(f"{devbox}/shutdown", self._shut_down),
            web.post(f"{devbox}/execute_async", self._run),
            web.post(devbox + "/executions/{run}/send_std_in", self._write),
            web.get(devbox + "/executions/{run}/stream_stdout_updates", self._follow),
        ]

    def _view(self, box):
        rest = {"capabilities": [], "create_time_ms": 0, "metadata": {}, "state_transitions": []}
        launch = box.request["launch_parameters"]
        return types.DevboxView(id=box.id, name=box.name, status=STATUS[box.state], launch_parameters=launch, **rest)

    async def _list_policies(self, request):
        found = [each.to_dict() for each in self.policies.values() if request.query["name"] in each.name]
        return web.json_response({"network_policies": found, "has_more": False})

    async def _create_policy(self, request):
        return answer(self.add_policy(**await parsed(types.NetworkPolicyCreateParams, request)))

    async def _list(self, request):
        """One to a page."""
        found = [box for box in self.boxes.values() if STATUS[box.state] == request.query["status"]]
        if after := request.query.get("starting_after"):
            found = found[found.index(self.boxes[after]) + 1 :]
        page = [self._view(box).to_dict() for box in found[:1]]
        return web.json_response({"devboxes": page, "has_more": len(found) > 1})

    async def _create(self, request):
        wanted, id = await parsed(types.DevboxCreateParams, request), f"dbx_{next(self.ids)}"
        box = self.add(id, wanted["name"], wanted, kept=self.folder, shelf=id)
        box.used = time.monotonic()
        if self.loses_next_creation:
            self.loses_next_creation = False
            raise web.HTTPInternalServerError
        return answer(self._view(box))

    async def _wait(self, request):
        view = self._view(self.box(request))
        assert view.status in (await request.json())["statuses"]
        return answer(view)

    async def _keep_alive(self, request):
        self.box(request, "running").used = time.monotonic()
        return web.json_response({})

    async def _suspend(self, request):
        self.box(request, "running").stop()
        return answer(self._view(self.box(request)))

    async def _resume(self, request):
        self.box(request, "stopped").start()
        return answer(self._view(self.box(request)))

    async def _shut_down(self, request):
        self.box(request).stop("deleted")
        return answer(self._view(self.box(request)))

    async def _run(self, request):
        wanted, id = await parsed(devboxes.ExecutionExecuteAsyncParams, request), f"exec_{next(self.ids)}"
        assert wanted["attach_stdin"]
        box = self.box(request, "running")
        await box.run(id, "bash", "-c", f"printf 'Welcome, with no end of line'; {wanted['command']}")
        return answer(types.DevboxAsyncExecutionDetailView(devbox_id=box.id, execution_id=id, status="running"))

    async def _write(self, request):
        box, id = self.box(request, "running"), request.match_info["run"]
        wanted = await parsed(devboxes.ExecutionSendStdInParams, request, devbox_id=box.id)
        assert bool(wanted.get("text")) != bool(wanted.get("signal"))
        data = wanted.get("text", "").encode() * (1 + self.cuts_streams)
        await box.runs[id].write(data, is_last=wanted.get("signal") == "EOF")
        return answer(types.DevboxSendStdInResult(devbox_id=box.id, execution_id=id, success=True))

    async def _follow(self, request):
        run, response = self.box(request, "running").runs[request.match_info["run"]], await self.events(request)
        start = int(request.query.get("offset", 0))
        async for offset, piece in run.follow(start):
            chunk = devboxes.ExecutionUpdateChunk(output=piece.decode(), offset=offset)
            await response.write(f"data: {chunk.to_json(indent=None)}\n\n".encode())
            if self.cuts_streams and offset > start and piece.endswith(b"\n") and run.output[offset - 1] == ord("\n"):
                break
        return response
