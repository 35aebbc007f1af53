"""What `lodger doctor` says of the installation itself."""

import platform
import shutil
import sys
from importlib.metadata import version
from importlib.util import find_spec

from lodger.cli.findings import Finding, Verdict
from lodger.core.text import mend

_EXTRAS = {
    "local": ("xllamacpp", "gguf", "numpy", "huggingface_hub"),
    "meaning": ("onnxruntime", "tokenizers", "numpy", "huggingface_hub"),
    "deepagents": ("langgraph.graph", "langgraph.checkpoint.sqlite"),
    "postgres": ("psycopg", "procrastinate"),
    "slack": ("slack_sdk", "aiohttp"),
    "discord": ("discord",),
    "feishu": ("aiohttp", "google.protobuf"),
    "dingtalk": ("aiohttp",),
    "wecom": ("cryptography",),
    "mattermost": ("aiohttp",),
    "homeassistant": ("aiohttp",),
    "modal": ("modal",),
    "daytona": ("daytona",),
    "runloop": ("runloop_api_client",),
    "teams": ("jwt", "cryptography"),
    "googlechat": ("jwt", "cryptography"),
    "irc": ("irctokens",),
    "xmpp": ("slixmpp",),
    "mqtt": ("paho.mqtt",),
    "mcp": ("mcp",),
    "scripts": ("pydantic_monty",),
    "web": ("trafilatura", "pypdf"),
    "browser": ("playwright",),
    "voice": ("onnx_asr", "onnxruntime", "numpy", "huggingface_hub"),
    "acp": ("acp",),
    "a2a": ("a2a",),
    "bedrock": ("botocore",),
    "vertex": ("google.auth", "requests"),
    "otel": ("opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http"),
}
_PROGRAMS = {
    "bash": "Commands run in /bin/sh without it. Install the package bash.",
    "git": "Install the package git, for the agent to work in repositories.",
    "llama-server": "Optional: install llama.cpp, to run the built-in model on a GPU.",
    "ffmpeg": "Optional: install the package ffmpeg, for voice.",
}


def versions() -> list[Finding]:
    return [Finding("lodger", "ok", version("lodger")), Finding("python", "ok", _python())]


def optional_parts() -> list[Finding]:
    extras = [_extra(name).about(f"lodger[{name}]") for name in _EXTRAS]
    return [*extras, *(_program(name).about(name) for name in _PROGRAMS)]


def _python() -> str:
    return mend(f"{platform.python_version()} on {platform.system()}, at {sys.executable}")


def _extra(name: str) -> Verdict:
    if missing := [module for module in _EXTRAS[name] if not _is_installed(module)]:
        return Verdict("absent", f"lacks {', '.join(missing)}", f"Install Lodger with its extra: lodger[{name}]")
    return Verdict("ok", "installed")


def _is_installed(module: str) -> bool:
    parent = module.rpartition(".")[0]
    return (not parent or _is_installed(parent)) and bool(find_spec(module))


def _program(name: str) -> Verdict:
    path = shutil.which(name)
    return Verdict("ok", path) if path else Verdict("absent", "not on the PATH", _PROGRAMS[name])
