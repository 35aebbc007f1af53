"""Where files lie and commands run. The port is in `environment`, and each other kind has a module."""

from typing import TYPE_CHECKING

from lodger._lazy import lazy_exports

if TYPE_CHECKING:
    from lodger.environments.cloud.kinds import Daytona, Modal, Runloop
    from lodger.environments.environment import Boundary, Command, Containment, Environment, Process, Stat
    from lodger.environments.local import Local
    from lodger.environments.mounts import Mount, Mounts
    from lodger.environments.remote.apptainer import Apptainer
    from lodger.environments.remote.container import Container
    from lodger.environments.remote.ssh import SSH
    from lodger.environments.sandbox import Sandbox
    from lodger.environments.virtual.files import Files
    from lodger.environments.virtual.session_files import SessionFiles
    from lodger.environments.virtual.store_files import StoreFiles
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            ".cloud.kinds": "Daytona Modal Runloop",
            ".environment": "Boundary Command Containment Environment Process Stat",
            ".local": "Local",
            ".mounts": "Mount Mounts",
            ".remote.apptainer": "Apptainer",
            ".remote.container": "Container",
            ".remote.ssh": "SSH",
            ".sandbox": "Sandbox",
            ".virtual.files": "Files",
            ".virtual.session_files": "SessionFiles",
            ".virtual.store_files": "StoreFiles",
        },
    )

__all__ = [
    "SSH",
    "Apptainer",
    "Boundary",
    "Command",
    "Container",
    "Containment",
    "Daytona",
    "Environment",
    "Files",
    "Local",
    "Modal",
    "Mount",
    "Mounts",
    "Process",
    "Runloop",
    "Sandbox",
    "SessionFiles",
    "Stat",
    "StoreFiles",
]
