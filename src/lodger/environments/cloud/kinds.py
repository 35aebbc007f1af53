"""The cloud sandboxes, by provider."""

from lodger.environments.cloud.base import Cloud


class Modal(Cloud):
    """One of Modal's sandboxes a session. Only the project's folder, which is a volume, outlasts a stop.

    `image` is a public registry's. `upload` is a folder of this machine to copy into an empty project.
    It is stopped after `idle` seconds. `variables` holds MODAL_TOKEN_ID and MODAL_TOKEN_SECRET, if ours don't.
    """

    description = "Linux, in a cloud sandbox that keeps only this folder when it is stopped"
    kind = _sdk = "modal"
    key_names = ("MODAL_TOKEN_ID", "MODAL_TOKEN_SECRET")


class Daytona(Cloud):
    """One of Daytona's sandboxes a session. Its whole disk outlasts a stop.

    `image` is registered with Daytona. `upload` is a folder of this machine to copy into an empty project.
    It is stopped after `idle` seconds. `variables` holds DAYTONA_API_KEY, if ours don't.
    """

    kind = _sdk = "daytona"
    key_names = ("DAYTONA_API_KEY",)


class Runloop(Cloud):
    """One of Runloop's devboxes a session. Its whole disk outlasts a stop.

    `image` is a blueprint's name. `upload` is a folder of this machine to copy into an empty project.
    It is stopped after `idle` seconds. `variables` holds RUNLOOP_API_KEY, if ours don't.
    """

    kind, _sdk = "runloop", "runloop_api_client"
    key_names = ("RUNLOOP_API_KEY",)


KINDS: dict[str, type[Cloud]] = {each.kind: each for each in (Modal, Daytona, Runloop)}
