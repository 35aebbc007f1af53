"""Slack, through Socket Mode, which needs no public address."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from lodger.service.channels.channel import (
    Attachment,
    Button,
    Channel,
    ChannelError,
    ChannelSettings,
    Host,
    Outgoing,
    Place,
)
from lodger.service.channels.shared.downloads import Downloads
from lodger.service.channels.slack.client import SlackError, Socket, answer_to, upload, web_client
from lodger.service.channels.slack.inbox import Inbox
from lodger.service.channels.slack.markup import escaped, to_mrkdwn

_MAX_LABEL = 75


class SlackSettings(ChannelSettings, frozen=True, kw_only=True):
    token_env: str = "SLACK_BOT_TOKEN"  # the variable of the bot token (`xoxb-`)
    app_token_env: str = "SLACK_APP_TOKEN"  # that of the app-level token (`xapp-`)
    api_url: str = "https://slack.com/api"  # the API
    files_url: str = "https://files.slack.com"  # the only other host that gets the bot token


class Slack(Channel):
    Settings = SlackSettings
    guide = (
        "At https://api.slack.com/apps create an app from the manifest in docs/channels/slack.md. Install it to your "
        "workspace, which gives the bot token. Under Basic Information, generate an app-level token with the scope "
        "connections:write."
    )
    asks = {"token_env": "The bot token (xoxb-…)", "app_token_env": "The app-level token (xapp-…)"}

    id_form = r"[A-Z0-9]+"
    limit = 3_000  # what a section holds, and a message with buttons is one
    pace = 1.2  # edits are limited to 50 a minute
    sign = "!"
    can_edit = True
    has_buttons = True

    def __init__(self, name: str, settings: SlackSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        token = self.secret(settings.token_env)
        self._app_token = self.secret(settings.app_token_env)
        self._web = web_client(token, settings.api_url)
        self._downloads = Downloads(host, (settings.files_url, settings.api_url), {"Authorization": f"Bearer {token}"})
        self._inbox = Inbox(host, self._web, self._downloads)

    async def check(self) -> str:
        me = await answer_to(self._web.auth_test())
        await answer_to(self._web.apps_connections_open(app_token=self._app_token))
        return f"@{me['user']} in {me['team']}"

    async def listen(self) -> None:
        socket = Socket(self._app_token, self._web)
        try:
            await self._inbox.listen(socket)
        finally:
            await socket.leave()

    async def send(self, message: Outgoing) -> str:
        if message.attachment:
            return await self._share(message.attachment, message.place)
        thread = message.place.thread or None
        post = partial(self._web.chat_postMessage, thread_ts=thread, unfurl_links=False, unfurl_media=False)
        return await _write(post, message)

    async def edit(self, id: str, message: Outgoing) -> None:
        await _write(partial(self._web.chat_update, ts=id), message)

    def fits(self, markdown: str) -> bool:
        return super().fits(to_mrkdwn(markdown))

    async def _share(self, file: Attachment, place: Place) -> str:
        try:
            slot = await answer_to(self._web.files_getUploadURLExternal(filename=file.name, length=len(file.data)))
        except ChannelError as error:  # whatever became of it, nobody has seen a thing
            raise ChannelError(str(error), "fatal" if error.kind == "fatal" else "retry", error.retry_after) from None
        if not self._downloads.is_home(slot["upload_url"]):
            raise ChannelError("Slack wants the file at a host that we don't know. Check `files_url`.", "fatal")
        await upload(slot["upload_url"], file.data)
        files = [{"id": slot["file_id"], "title": file.name}]
        await answer_to(
            self._web.files_completeUploadExternal(files=files, channel_id=place.chat, thread_ts=place.thread or None)
        )
        return str(slot["file_id"])


async def _write(method: Callable[..., Awaitable[AsyncSlackResponse]], message: Outgoing) -> str:
    write = partial(method, channel=message.place.chat, parse="none", link_names=False)
    text = to_mrkdwn(message.text)
    try:
        written = await answer_to(write(text=text, blocks=_blocks(text, message.buttons)))
    except SlackError as refusal:
        if not refusal.code.startswith("invalid_blocks"):
            raise
        choices = [escaped(f"{each.label}: !{each.command.removeprefix('/')}") for each in message.buttons]
        written = await answer_to(write(text="\n".join([text, *choices]), blocks=[]))
    return str(written["ts"])


def _blocks(text: str, buttons: tuple[Button, ...]) -> list[dict[str, Any]]:
    """An edit keeps the old blocks unless it is given an empty list."""
    if not buttons:
        return []
    elements = [
        {
            "type": "button",
            "action_id": str(index),
            "text": {"type": "plain_text", "text": button.label[:_MAX_LABEL]},
            "value": button.command,
        }
        for index, button in enumerate(buttons)
    ]
    return [
        {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}},
        {"type": "actions", "elements": elements},
    ]
