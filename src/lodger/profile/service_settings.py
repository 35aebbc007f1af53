"""The tables of config.toml that the resident service reads."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

RoleName = Literal["owner", "member", "guest", "webhook"]
_Seconds = Annotated[float, Meta(ge=0, lt=1e9)]
_Count = Annotated[int, Meta(ge=1, lt=10**9)]


class ServiceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    folder: str | None = None  # where the owner's chats and jobs work, if not in the home's `workspaces/owner`
    renew_after: _Seconds = 12 * 3_600  # idle seconds after which a chat gets a new session. 0 is never
    max_sessions: _Count = 1_000  # how many may be at work at once
    drain: _Seconds = 30  # seconds that turns get to finish when it is stopped
    grace: _Seconds = 600  # how many seconds late a job may still start
    timezone: str | None = None  # that of new jobs and of the date in chats, if not this machine's


class ServerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"  # the address that it listens on
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8642  # 0 is any that is free
    token_env: str | None = None  # the variable of an owner's token of your own, with at least 16 characters
    allow_hosts: tuple[str, ...] = ()  # names in the Host header, besides loopback and `host`
    allow_origins: tuple[str, ...] = ()  # web pages that may call it
    requests_per_minute: _Count = 600  # for each person


class RoleSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What is left out keeps the role's default."""

    tools: tuple[str, ...] | None = None  # tools or sets. Not set is all
    environment: str | None = None  # where their sessions work, if not in your default
    model: str | None = None  # theirs, if not your default
    per_day: Annotated[float, Meta(ge=0, lt=1e9)] | None = None  # USD for each person
    requests_per_day: Annotated[int, Meta(ge=0, lt=10**9)] | None = None  # the cap for models with no known price
    may_approve: bool | None = None  # whether they answer approvals themselves


class RolesSettings(Struct, frozen=True, forbid_unknown_fields=True):
    owner: RoleSettings = RoleSettings()  # you
    member: RoleSettings = RoleSettings()  # someone with a folder and a memory of their own
    guest: RoleSettings = RoleSettings()  # someone who may only talk
    webhook: RoleSettings = RoleSettings()  # a program that sends events
