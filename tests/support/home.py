"""A real Home Assistant, which tests drive through its REST API while Lodger uses its WebSocket."""

import json
from contextlib import contextmanager
from pathlib import Path

import httpx2
from support.daemons import LOOPBACK, free_port, running
from support.remote import need


class RealHome:
    def __init__(self, port, tokens):
        self.port, self.url = port, f"http://{LOOPBACK}:{port}"
        self.token, self.plain_token = tokens["admin"], tokens["users"]

    def request(self, method, path, body=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return httpx2.request(method, f"{self.url}/api/{path}", json=body, headers=headers, trust_env=False, timeout=60)

    def post(self, path, body=None):
        return self.request("POST", path, body).raise_for_status().json()

    def set(self, entity, state, **attributes):
        self.post(f"states/{entity}", {"state": state, "attributes": attributes})

    def state(self, entity):
        return self.request("GET", f"states/{entity}").json()["state"]

    def listeners(self, event):
        return sum(each["listener_count"] for each in self.request("GET", "events").json() if each["event"] == event)

    def notifications(self, where="sidebar"):
        return self.post("services/test/notifications?return_response")["service_response"][where]

    def reset(self):
        self.post("services/test/reset")
        self.post("services/input_boolean/turn_off", {"entity_id": "all"})
        return self


@contextmanager
def real_home(folder):
    python, port = need("homeassistant-python"), free_port()
    with running([python, "-I", Path(__file__).with_name("home_server.py"), folder, str(port)], port, folder / "log"):
        yield RealHome(port, json.loads((folder / "tokens.json").read_text()))
