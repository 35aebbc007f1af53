"""Sandboxes that a provider runs, one for each session.

They are `Remote` environments whose shells come from an SDK, not from a client program:

- `kinds` has the public classes. They import no SDK until a sandbox is needed.
- `base` names a session's sandbox, and `project` puts the project in it.
- `link` joins the SDK's streams to channels, and keeps the sandbox running only while it is used.
- `provider` is what each of `modal`, `daytona` and `runloop` implements.
"""
