"""A stand-in on loopback for the part of GitHub that Patch uses, in front of a real git repository."""

import json
import os
import subprocess
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "ghp_0123456789stand-in"
LOGIN = b64encode(f"x-access-token:{TOKEN}".encode()).decode()
TESTS = "grep -q hello greeting.txt"
_PAGE = 2


def git(folder, *arguments, **options):
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout.strip()


class GitHub(ThreadingHTTPServer):
    """`faults` maps "METHOD /path" to a status, or to "lost" for a request that takes effect and gets no answer."""

    def __init__(self, folder, *, serves_git=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api = self.pages_at = f"{self.url}/api/v3"
        self.remote = folder / "shop.git"
        self.clone_url = f"{self.url}/shop.git" if serves_git else str(self.remote)
        self.issues, self.pulls, self.faults, self.requests = [], [], {}, []
        self.remote.mkdir(parents=True)
        git(self.remote, "init", "--bare", "--template=", "--initial-branch=trunk")
        files = {"greeting.txt": "helo\n", ".gitignore": "*.local\n"}
        lines = ["commit refs/heads/trunk", "committer Test <test@localhost> 0 +0000", "data 5", "Begin"]
        lines += [f"M 644 inline {name}\ndata {len(text)}\n{text}" for name, text in files.items()]
        git(self.remote, "fast-import", input="\n".join(lines))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that was killed is no news."""

    def file(self, title="The greeting is misspelt", body="It says helo.", label="patch", **more):
        issue = {"number": len(self.issues) + 1, "title": title, "body": body, "state": "open"}
        self.issues.append(issue | {"labels": [{"name": label}]} | more)

    @property
    def branches(self):
        return git(self.remote, "for-each-ref", "--format=%(refname:short)", "--no-merged=trunk").split()

    def answer(self, route, query, fields):
        match route:
            case "GET /repos/acme/shop":
                return 200, {"full_name": "acme/shop", "clone_url": self.clone_url, "default_branch": "trunk"}, {}
            case "GET /repos/acme/shop/issues" | "GET /repositories/1/issues":
                found = [each for each in _in_state(self.issues, query) if {"name": query["labels"]} in each["labels"]]
                start = int(query.get("after", 0))
                link = f"{self.pages_at}/repositories/1/issues?{urlencode(query | {'after': start + _PAGE})}"
                headers = {"Link": f'<{link}>; rel="next"'} if found[start + _PAGE :] else {}
                return 200, found[start : start + _PAGE], headers
            case "GET /repos/acme/shop/pulls":
                head, pulls = query.get("head", ""), _in_state(self.pulls, query)
                return 200, [each for each in pulls if ":" not in head or head == f"acme:{each['head']}"], {}
            case "POST /repos/acme/shop/pulls" if fields["head"] in self.branches and fields["base"] == "trunk":
                # GitHub refuses a second open one. We take it, so that a test sees whether Patch asked for it.
                self.pulls.append(fields | {"state": "open", "html_url": f"{self.url}/pull/{len(self.pulls) + 1}"})
                return 201, self.pulls[-1], {}
            case "POST /repos/acme/shop/pulls":
                return 422, {"message": "Validation Failed"}, {}
        return 404, {"message": "Not Found"}, {}


def _in_state(items, query):
    return [each for each in items if query.get("state", "open") in ("all", each["state"])]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route, is_api = f"{self.command} {url.path.removeprefix('/api/v3')}", url.path.startswith("/api/v3/")
        self.server.requests.append(route)
        if self.headers["Authorization"] != (f"Bearer {TOKEN}" if is_api else f"Basic {LOGIN}"):
            self._send_json(401, {"message": "Bad credentials"}, {})
        elif isinstance(fault := self.server.faults.get(route), int):
            self._send_json(fault, {"message": "Out of order"}, {})
        elif is_api:
            answer = self.server.answer(route, dict(parse_qsl(url.query)), body and json.loads(body))
            if fault != "lost":
                self._send_json(*answer)
        else:
            self._serve_git(url, body)

    do_POST = do_GET

    def _send_json(self, status, value, headers):
        self.send_response(status)
        for header in (headers | {"Content-Type": "application/json; charset=utf-8"}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def _serve_git(self, url, body):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.remote.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "patch",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        answer = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True, check=True)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

    def log_message(self, *_):
        pass
