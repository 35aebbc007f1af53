"""Runs a real Home Assistant with a few integrations, under its own Python. Arguments: a folder and a port."""

import asyncio
import json
import sys
from datetime import timedelta
from pathlib import Path
from unittest.mock import AsyncMock

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import http, persistent_notification
from homeassistant.components.notify.const import NOTIFY_SERVICE_SCHEMA
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.setup import async_setup_component

LOOPBACK = "127.0.0.1"


def keep_to_loopback(event, arguments):
    is_addressed = event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple)
    if is_addressed and arguments[1][0] != LOOPBACK:
        raise OSError(f"{arguments[1]} is not loopback")


async def token_for(hass, group):
    user = await hass.auth.async_create_user(group, group_ids=[group])
    refresh = await hass.auth.async_create_refresh_token(
        user, client_name=group, token_type="long_lived_access_token", access_token_expiration=timedelta(days=1)
    )
    return hass.auth.async_create_access_token(refresh)


def add_services(hass):
    """`notify.phone` takes what the phone app's does, and `test.notifications` gives all that were sent."""
    pushed = []

    async def push(call):
        pushed.append(call.data["message"])

    async def notifications(call):
        sidebar = persistent_notification._async_get_or_create_notifications(hass).values()
        return {"phone": list(pushed), "sidebar": [each["message"] for each in sidebar]}

    async def reset(call):
        pushed.clear()
        persistent_notification.async_dismiss_all(hass)

    async def hang(call):
        await asyncio.Event().wait()

    hass.services.async_register("notify", "phone", push, NOTIFY_SERVICE_SCHEMA)
    hass.services.async_register("test", "notifications", notifications, supports_response=core.SupportsResponse.ONLY)
    hass.services.async_register("test", "reset", reset)
    hass.services.async_register("test", "hang", hang)


async def main(folder, port):
    config = {
        "http": {"server_host": [LOOPBACK], "server_port": port, "ip_ban_enabled": False},
        "input_boolean": {"lamp": {"name": "Kitchen lamp"}, "lock": {"name": "Front door"}},
        "input_number": {"heating": {"min": 5, "max": 25, "unit_of_measurement": "°C"}},
    }
    http.async_get_source_ip = AsyncMock(return_value=LOOPBACK)  # it would look for a route to the internet
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for name in ("http", "websocket_api", "api", "persistent_notification", "input_boolean", "input_number"):
        assert await async_setup_component(hass, name, config), name
    store = await http.async_get_and_load_store(hass)
    await store.async_promote_pending()  # or it goes back to its usual port after five minutes
    add_services(hass)
    tokens = {group: await token_for(hass, f"system-{group}") for group in ("admin", "users")}
    Path(folder, "tokens.json").write_text(json.dumps(tokens))
    await hass.async_start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    sys.addaudithook(keep_to_loopback)
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
