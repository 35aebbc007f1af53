"""Modal's control plane and command router, as gRPC services made from the definitions that its SDK ships."""

import asyncio
import base64
import json
import socket
from pathlib import Path

from google.protobuf.message_factory import GetMessageClass
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_pb2 as api
from modal_proto import task_command_router_pb2 as router
from support.sandbox_double import KEY, CloudDouble

TOKEN = f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': 2**32}).encode()).decode()}.signature"
ENDED = api.GenericResult(status=api.GenericResult.GENERIC_STATUS_TERMINATED)


class ModalDouble(CloudDouble):
    """Each method in capitals is a call of Modal's, and returns the fields of its answer."""

    def __init__(self, root):
        super().__init__(root)
        self.volumes, self.images = {}, []

    @property
    def variables(self):
        return {
            "MODAL_SERVER_URL": self.url,
            "MODAL_CONFIG_PATH": str(self.root / "no-config"),
            "MODAL_TOKEN_ID": "ak-0123456789",
            "MODAL_TOKEN_SECRET": KEY,
        }

    def has_network(self, box):
        return box.request.definition.network_access.network_access_type != api.NetworkAccess.BLOCKED

    def stored(self):
        return list(self.volumes)

    def lose_everything(self):
        super().lose_everything()
        self.volumes.clear()

    async def run_timers(self):
        """At its least helpful: whatever runs counts as activity. So only the end of the entrypoint stops it."""
        for box in self.running():
            if box.runs["entrypoint"].process.returncode is not None:
                box.stop()

    async def listen(self):
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._server = Server([self])
        await self._server.start(sock=listener)
        return listener.getsockname()[1]

    async def hang_up(self):
        self._server.close()
        await asyncio.sleep(0.01)

    def __mapping__(self):
        services = [*api.DESCRIPTOR.services_by_name.values(), *router.DESCRIPTOR.services_by_name.values()]
        return {
            f"/{service.full_name}/{method.name}": self._handler(method)
            for service in services
            for method in service.methods
            if hasattr(self, method.name)
        }

    def _handler(self, method):
        request, response = GetMessageClass(method.input_type), GetMessageClass(method.output_type)

        async def handle(stream):
            is_routed = method.containing_service.file is router.DESCRIPTOR
            given = stream.metadata.get("authorization" if is_routed else "x-modal-token-secret")
            if given != (f"Bearer {TOKEN}" if is_routed else KEY):
                raise GRPCError(Status.UNAUTHENTICATED, f"Invalid credentials: {given}")
            answers = getattr(self, method.name)(await stream.recv_message())
            if not method.server_streaming:
                return await stream.send_message(response(**await answers or {}))
            async for fields in answers:
                await stream.send_message(response(**fields))
            return None

        cardinality = Cardinality.UNARY_STREAM if method.server_streaming else Cardinality.UNARY_UNARY
        return Handler(handle, cardinality, request, response)

    def _running(self, id):
        if self.boxes[id].state != "running":
            raise GRPCError(Status.NOT_FOUND, "The sandbox has ended")
        return self.boxes[id]

    async def AuthTokenGet(self, request):
        return {"token": TOKEN}

    async def AppGetOrCreate(self, request):
        return {"app_id": f"ap-{request.app_name}"}

    async def EnvironmentGetOrCreate(self, request):
        return {
            "environment_id": "en-1",
            "metadata": {"name": "main", "settings": {"image_builder_version": "2025.06"}},
        }

    async def ImageGetOrCreate(self, request):
        self.images += request.image.dockerfile_commands
        return {"image_id": "im-1", "result": {"status": api.GenericResult.GENERIC_STATUS_SUCCESS}}

    async def VolumeGetOrCreate(self, request):
        if request.object_creation_type == api.OBJECT_CREATION_TYPE_CREATE_IF_MISSING:
            self.volumes.setdefault(request.deployment_name, f"vo-{next(self.ids)}")
        if request.deployment_name not in self.volumes:
            raise GRPCError(Status.NOT_FOUND, "No such volume")
        return {"volume_id": self.volumes[request.deployment_name]}

    async def VolumeDelete(self, request):
        self.volumes = {name: id for name, id in self.volumes.items() if id != request.volume_id}

    async def SandboxGetByName(self, request):
        if box := next((box for box in self.running() if box.name == request.name), None):
            return {"sandbox": {"sandbox": {"id": box.id}}}
        raise GRPCError(Status.NOT_FOUND, "No such sandbox")

    async def SandboxGetFromName(self, request):
        """For sandboxes of the first version, of which there are none."""
        raise GRPCError(Status.NOT_FOUND, "No such sandbox")

    async def SandboxCreateV2(self, request):
        wanted, id = request.definition, f"sb-{next(self.ids)}"
        if any(box.name == wanted.name for box in self.running()):
            raise GRPCError(Status.ALREADY_EXISTS, "The name is taken")
        (mount,) = wanted.volume_mounts
        kept = self.folder if Path(mount.mount_path) == self.folder else None
        await self.add(id, wanted.name, request, kept=kept, shelf=mount.volume_id).run(
            "entrypoint", *wanted.entrypoint_args
        )
        if self.loses_next_creation:
            self.loses_next_creation = False
            raise GRPCError(Status.DATA_LOSS, "The answer was lost")
        return {"sandbox_id": id, "task_id": id, "command_router_access": {"url": self.url, "jwt": TOKEN}}

    async def SandboxTerminateV2(self, request):
        self.boxes[request.sandbox_id].stop()

    async def SandboxWaitV2(self, request):
        return {"result": ENDED} if self.boxes[request.sandbox_id].state != "running" else {}

    async def TaskExecStart(self, request):
        assert not any(each.secret_id or each.env.contents for each in request.secret_sources)
        await self._running(request.task_id).run(request.exec_id, *request.command_args)

    async def TaskExecStdinWrite(self, request):
        await self._running(request.task_id).runs[request.exec_id].write(request.data, is_last=request.eof)

    async def TaskExecStdioRead(self, request):
        async for _, piece in self._running(request.task_id).runs[request.exec_id].follow(request.offset):
            yield {"data": piece}
