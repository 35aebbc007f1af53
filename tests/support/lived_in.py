"""Uses the real Pi, Hermes or Deep Agents Code for a while, in a home of its own: `lived_in.py PROGRAM HOME`.

It must be started in a network namespace, so that the programs reach our scripted model and nothing else.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

PREFIX = Path("/opt/other-agents")  # where .ci/other-agents puts them
PROGRAMS = {"pi": PREFIX / "bin/pi", "hermes": PREFIX / "hermes/bin/hermes", "deepagents": PREFIX / "dcode/bin/dcode"}
KEY = "sk-lived-in-0123456789"
SUMMARY = "The user asked about birds."
SKILL = "---\nname: tides\ndescription: Reading tide tables\n---\nLook up the harbour first.\n"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
_numbers = count()


class Model(BaseHTTPRequestHandler):
    """To `call TOOL {…}` it makes that call, "again and again" if asked to, and otherwise it repeats a word."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" not in body:
            self.send_error(404)
            return
        last = body["messages"][-1]
        said = last["content"] if isinstance(last["content"], str) else last["content"][0].get("text", "")
        if not body.get("tools") or body.get("tool_choice") == "none" or len(said) > 30_000:
            message = {"content": SUMMARY}
        elif last["role"] == "tool" and "again and again" in json.dumps(body) and len(body["messages"]) < 60:
            message = {"tool_calls": [body["messages"][-2]["tool_calls"][0] | {"index": 0, "id": f"t{next(_numbers)}"}]}
        elif last["role"] == "tool":
            message = {"content": "That is done."}
        elif said.startswith("call "):
            _, name, arguments = said.partition("\n")[0].split(" ", 2)
            function = {"name": name, "arguments": arguments}
            message = {
                "tool_calls": [{"index": 0, "id": f"t{next(_numbers)}", "type": "function", "function": function}]
            }
        else:
            message = {"content": f"Noted: {said.split()[0]}"}
        message = {"role": "assistant", "content": None} | message
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 5}
        whole = {
            "id": f"r{next(_numbers)}",
            "created": 1,
            "model": "big",
            "usage": usage | {"total_tokens": sum(usage.values())},
        }
        if body.get("stream"):
            chunk = whole | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
            kind, text = "text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        else:
            kind, text = "application/json", json.dumps(whole | {"choices": [choice | {"message": message}]})
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def call(name, /, **arguments):
    return f"call {name} {json.dumps(arguments)}"


def run(*command, piped=""):
    subprocess.run(list(map(str, command)), input=piped, text=True, check=True, timeout=200)


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def live_in_pi(pi, home, url):
    home /= ".pi/agent"
    cost = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 0}
    models = [{"id": "big", "contextWindow": 200_000, "cost": cost, "input": ["text", "image"]}]
    work = {"baseUrl": url, "api": "openai-completions", "apiKey": KEY, "models": models}
    vault = work | {"apiKey": f"!touch {home.parent}/was-run", "compat": {"maxTokensField": "max_tokens"}}
    write(home / "models.json", {"providers": {"work": work, "vault": vault}})
    settings = {"defaultProvider": "work", "defaultModel": "big", "compaction": {"keepRecentTokens": 1}}
    write(home / "settings.json", settings | {"defaultThinkingLevel": "xhigh", "theme": "dark"})
    write(home / "AGENTS.md", "Prefer tabs.\n")
    write(home / "prompts/review.md", "---\ndescription: Review it\n---\nReview $1 for ${2:-bugs}.\n")
    write(home / "skills/tides/SKILL.md", SKILL)
    write(home / "extensions/greet.ts", "export default function () {}\n")

    def converse(*commands, flags=()):
        with subprocess.Popen([pi, "--mode", "rpc", *flags], stdin=-1, stdout=-1, text=True) as process:
            for command in commands:
                command = {"type": "prompt", "message": command} if isinstance(command, str) else command
                print(json.dumps(command), file=process.stdin, flush=True)
                for event in map(json.loads, process.stdout):
                    assert event.get("success", True), event
                    if event["type"] == ("agent_settled" if command["type"] == "prompt" else "response"):
                        break
            process.stdin.close()

    converse("albatross wings", call("read", path="birds.txt"), "abandoned idea")
    sessions = PREFIX / "lib/node_modules/@earendil-works/pi-coding-agent/dist/core/session-manager.js"
    branch = f"""
        const session = (await import("{sessions}")).SessionManager.continueRecent(process.cwd());
        const [first, , third] = session.getEntries().filter((each) => each.message?.role == "user");
        session.appendLabelChange(first.id, "the start");
        session.branchWithSummary(third.parentId, "An idea was dropped.");"""
    run("node", "--input-type=module", "-e", branch)
    picture = {
        "type": "prompt",
        "message": "egret photo",
        "images": [{"type": "image", "data": PNG, "mimeType": "image/png"}],
    }
    converse(
        "cormorant dives",
        "dunlin flocks",
        {"type": "compact"},
        {"type": "bash", "command": "echo by hand"},
        picture,
        {"type": "set_session_name", "name": "Birds"},
        flags=["--continue"],
    )
    converse("second session")
    run(pi, "mcp", "add", "shop", "--env", f"SHOP_TOKEN={KEY}-shop", "--", "shop-server", "--quiet")
    run(pi, "mcp", "add", "docs", "--url", "https://docs.example.org/mcp", "--bearer-token-env-var", "DOCS_TOKEN")


def live_in_hermes(hermes, home, url):
    home /= ".hermes"
    offline = {"security": {"allow_lazy_installs": False, "tirith_enabled": False}, "model_catalog": {"enabled": False}}
    model = {"default": "big", "provider": "custom", "base_url": url, "context_length": 200_000, "api_key": KEY}
    compression = {"protect_first_n": 1, "protect_last_n": 2, "threshold": 0.5, "target_ratio": 0.1}
    write(home / "config.yaml", offline | {"model": model, "compression": compression, "lsp": {"enabled": False}})
    write(home / "SOUL.md", "Be dry and brief.\n")
    talk = [
        "albatross wings",
        call("read_file", path="birds.txt"),
        call("memory", action="add", target="user", content="Lives by the sea"),
        call("memory", action="add", target="user", content="Likes tea:\nno milk"),
        call("memory", action="add", target="memory", content="The boat is blue"),
        call("skill_manage", action="create", name="tides", category="sea", content=SKILL),
        "abandoned idea",
        "/undo",
        *(f"{bird} {'flap ' * 5_000}" for bird in ("cormorant", "crake", "crane")),
        "dunlin flocks",
        "/compress",
        "egret nests",
        "/title Birds",
        "/branch Herons",
        "heron stands",
    ]
    script = """if True:
        import json, sys
        from cli import HermesCLI
        from gateway.pairing import PairingStore

        cli = HermesCLI()
        cli._confirm_destructive_slash = lambda *_, **__: "once"
        for line in json.load(sys.stdin):
            cli.process_command(line) if line.startswith("/") else cli.chat(line)
        pairing = PairingStore()
        pairing.approve_code("telegram", pairing.generate_code("telegram", "4242", "sailor"))"""
    run(hermes.with_name("python"), "-c", script, piped=json.dumps(talk))
    run(hermes, "cron", "create", "0 9 * * 1-5", "Say the tides", "--deliver", "telegram:4242", "--skill", "tides")
    run(hermes, "cron", "create", "every 2h", "Check the boat")
    run(hermes, "config", "set", "TELEGRAM_BOT_TOKEN", "123:telegram-token-0123")
    run(hermes, "config", "set", "mcp_servers.shop.command", "shop-server")
    run(hermes, "profile", "create", "work", "--clone", "--no-alias")
    run(hermes, "--profile", "work", "chat", "--quiet", "-q", "invoices due")


def live_in_deepagents(dcode, home, url):
    home /= ".deepagents"
    write(
        home / "config.toml",
        f'[update]\ncheck = false\n[models.providers.openai]\nbase_url = "{url}"\nmodels = ["big"]\n'
        "[models.providers.openai.params]\nuse_responses_api = false\n"
        "[models.providers.openai.profile]\nmax_input_tokens = 28000\ntool_calling = true\n",
    )
    run(dcode, "--default-model", "openai:big")
    run(dcode, "auth", "set", "openai", piped=KEY)
    run(dcode, "skills", "create", "tides")
    write(home / "agent/AGENTS.md", "Prefer tabs.\n")
    write(home / "agent/agents/scout/AGENTS.md", "---\ndescription: Looks ahead\nmodel: openai:big\n---\nLook ahead.\n")
    run(dcode, "-q", "-n", call("read_file", file_path=str(Path("birds.txt").absolute())) + "\nagain and again")
    (thread,) = json.loads(subprocess.check_output([dcode, "threads", "list", "--json"]))["data"]
    for line in (f"{bird} {'flap ' * 5_900}" for bird in ("cormorant", "egret")):
        run(dcode, "-q", "-r", thread["thread_id"], "-n", line)
    write(home / ".mcp.json", {"mcpServers": {"shop": {"command": "shop-server", "args": ["--quiet"]}}})


def main(name, home):
    assert [each for _, each in socket.if_nameindex() if each.startswith(("en", "eth", "wl"))] == []
    with socket.socket() as handle:
        fcntl.ioctl(handle, 0x8914, struct.pack("16sH14x", b"lo", 1))  # SIOCSIFFLAGS: up
    write(home / "project/birds.txt", "bittern booms\n")
    os.chdir(home / "project")
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=f"{PREFIX}/bin:/usr/bin:/bin", PI_OFFLINE="1", LANG="C.UTF-8")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    globals()[f"live_in_{name}"](PROGRAMS[name], home, f"http://127.0.0.1:{server.server_port}/v1")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
