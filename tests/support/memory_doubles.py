"""mem0, Honcho and Supermemory on loopback. Each recalls the `facts` that it is given, and keeps what it is told."""

import asyncio
from collections import defaultdict

from aiohttp import web
from honcho import api_types
from support.socket_double import SocketDouble

from lodger import extensions

KEY = "a-key-for-the-memory-0123"
_NOW = "2026-01-01T00:00:00Z"


class MemoryDouble(SocketDouble):
    scheme = "Bearer"

    def __init__(self):
        super().__init__()
        self.facts = defaultdict(list)  # by user
        self.turns = []  # the user, and the turn as one text
        self.heard = []  # each request's method, path with query, Authorization and body
        self.hangs_on = None  # the end of a path. The request takes effect, and is not answered meanwhile

    def extension(self, key=KEY, **options):
        return getattr(extensions, self.kind.capitalize())(key, url=self.url, **options)

    @property
    def told(self):
        return [text for _, text in self.turns]

    def keep(self, user, lines):
        self.turns.append((user, "\n\n".join(f"{role}: {text}" for role, text in lines)))

    def route(self, method, path, answer):
        async def handle(request):
            body, key = await request.json() if request.can_read_body else None, request.headers.get("Authorization")
            self.heard.append((method, request.path_qs, key, body))
            if key != f"{self.scheme} {KEY}":
                return web.json_response({"detail": f"{key} is no key"}, status=401)
            value = answer(body, **request.match_info)
            if self.hangs_on and request.path.endswith(self.hangs_on):
                while request.transport and self.hangs_on:
                    await asyncio.sleep(0.01)
            return web.json_response({"error": "Not found"}, status=404) if value is None else web.json_response(value)

        return web.route(method, path, handle)


class Mem0Double(MemoryDouble):
    kind, scheme, searching, adding = "mem0", "Token", "/search/", "/add/"

    def routes(self):
        return [
            self.route("GET", "/v1/ping/", lambda _: {"status": "ok", "org_id": "o", "project_id": "p"}),
            self.route("POST", "/v3/memories/search/", self._search),
            self.route("POST", "/v3/memories/add/", self._add),
        ]

    def _search(self, body):
        facts = self.facts[body["filters"]["user_id"]]
        return {"results": [{"id": str(n), "memory": fact, "score": 0.5} for n, fact in enumerate(facts)]}

    def _add(self, body):
        self.keep(body["user_id"], [(each["role"], each["content"]) for each in body["messages"]])
        return {"status": "PENDING", "event_id": "1"}


class HonchoDouble(MemoryDouble):
    """It checks each body with the SDK's own types, and knows no workspace or session until that is made."""

    kind, searching, adding = "honcho", "/representation", "/messages"

    def __init__(self):
        super().__init__()
        self._workspaces, self._messages = set(), {}

    def routes(self):
        within = "/v3/workspaces/{workspace}"
        return [
            self.route("POST", "/v3/workspaces", self._workspace),
            self.route("POST", within + "/peers", lambda body, workspace: self._made(body, workspace)),
            self.route("POST", within + "/peers/user/representation", self._representation),
            self.route("POST", within + "/sessions", self._session),
            self.route("POST", within + "/sessions/{session}/messages", self._add),
            self.route("POST", within + "/sessions/{session}/messages/list", self._list),
        ]

    def _made(self, body, workspace):
        return {"id": body["id"], "workspace_id": workspace, "is_active": True, "created_at": _NOW}

    def _workspace(self, body):
        self._workspaces.add(api_types.WorkspaceCreateParams(**body).id)
        return {"id": body["id"], "created_at": _NOW}

    def _representation(self, body, workspace):
        api_types.PeerRepresentationParams(**body)
        if workspace not in self._workspaces and not self.facts[workspace]:
            return None
        return {"representation": "\n".join(["## Explicit Observations\n", *self.facts[workspace]])}

    def _session(self, body, workspace):
        if workspace not in self._workspaces:
            return None
        self._messages.setdefault((workspace, api_types.SessionCreateParams(**body).id), [])
        return self._made(body, workspace)

    def _add(self, body, workspace, session):
        messages = api_types.MessageBatchCreateParams(**body).messages
        self.keep(workspace, [(each.peer_id, each.content) for each in messages])
        more = {"id": "m", "session_id": session, "workspace_id": workspace, "created_at": _NOW, "token_count": 1}
        self._messages[workspace, session] += (made := [each | more for each in body["messages"]])
        return made

    def _list(self, body, workspace, session):
        found = [each for each in self._messages[workspace, session] if each["metadata"] == body["filters"]["metadata"]]
        return {"items": found[:1], "page": 1, "size": 1, "total": len(found), "pages": len(found)}


class SupermemoryDouble(MemoryDouble):
    kind, searching, adding = "supermemory", "/search", "/document"

    def __init__(self):
        super().__init__()
        self._documents = {}

    def routes(self):
        return [
            self.route("POST", "/ns/{namespace}/search", self._search),
            self.route("POST", "/ns/{namespace}/document", self._add),
            self.route("GET", "/ns/{namespace}/document/{id}", self._get),
        ]

    def _search(self, body, namespace):
        more = {"metadata": {}, "similarity": 0.5, "isLatest": True, "isInference": False}
        results = [{"id": "m", "memory": fact, "system": {"updatedAt": _NOW}, **more} for fact in self.facts[namespace]]
        return {"results": results, "searchTime": 1}

    def _add(self, body, namespace):
        self.turns.append((namespace, body["content"]))
        self._documents[namespace, body["id"]] = body
        return {"id": body["id"], "status": "queued"}

    def _get(self, body, namespace, id):
        return self._documents.get((namespace, id))


DOUBLES = Mem0Double, HonchoDouble, SupermemoryDouble
