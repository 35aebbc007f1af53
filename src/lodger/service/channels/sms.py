"""Text messages, through Twilio."""

import hmac
import mimetypes
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from msgspec import Meta, Raw, Struct

from lodger.service.channels.channel import Callback, ChannelSettings, Host, Incoming, Outgoing, Place, Receipt
from lodger.service.channels.shared.called import CalledChannel, Forged, is_same
from lodger.service.channels.shared.downloads import Downloads, RemoteFile
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.rest import RejectedError, Rest, Url

_NUMBER = r"\+[1-9][0-9]{1,14}"
_MAX_FILES = 10
_NO_REPLY = Receipt(200, "<Response/>", "text/xml")  # as plain text, an answer would be sent to the person


class SmsSettings(ChannelSettings, frozen=True, kw_only=True):
    account_sid: Annotated[str, Meta(pattern=r"^AC[0-9a-fA-F]{32}$")]  # the account's, which begins with `AC`
    number: Annotated[str, Meta(pattern=f"^{_NUMBER}$")]  # Lodger's, such as "+15550100000"
    public_url: Url  # the address that Twilio was given and signs. With any other, every message gets a 401
    # The variable of the account's auth token. API keys and shared signing keys won't do.
    token_env: str = "TWILIO_AUTH_TOKEN"
    base_url: Url = "https://api.twilio.com"  # the API
    # Where the API may redirect a download. They get no credentials.
    media_urls: tuple[Url, ...] = (
        "https://mms.twiliocdn.com",
        "https://media.twiliocdn.com",
        "https://s3-external-1.amazonaws.com",
    )


class _Numbers(Struct):
    incoming_phone_numbers: list[Raw]


class _Sent(Struct):
    sid: str


class Sms(CalledChannel):
    Settings = SmsSettings
    guide = (
        "In Twilio's console, buy a number and have its incoming messages posted to https://YOUR-HOST/hooks/NAME. "
        "The SID and the token are on the account's first page."
    )
    asks = {
        "account_sid": "Account SID",
        "token_env": "Auth token",
        "number": "The Twilio number, such as +15550100000",
        "public_url": "The address that you gave Twilio",
    }
    id_form = _NUMBER
    limit = 1_600
    sends_files = False  # Twilio fetches them from a public address, and we publish none
    is_spoofable = True
    is_slow = True  # each message costs money

    def __init__(self, name: str, settings: SmsSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._token = self.token(settings.token_env)
        credentials = b64encode(f"{settings.account_sid}:{self._token}".encode()).decode()
        self.secrets.add(credentials)
        headers = {"Authorization": f"Basic {credentials}"}
        account = f"{settings.base_url.rstrip('/')}/2010-04-01/Accounts/{settings.account_sid}"
        self._api = Rest("Twilio", account, self.secrets, headers)
        self._downloads = Downloads(host, [settings.base_url], headers, settings.media_urls)

    async def check(self) -> str:
        number: str = self.settings.number
        owned = await self._api.ask("GET", "IncomingPhoneNumbers.json", _Numbers, params={"PhoneNumber": number})
        if not owned.incoming_phone_numbers:
            raise RejectedError(f"This Twilio account has no number {number}. Set `number` to one that it has.")
        return number

    async def send(self, message: Outgoing) -> str:
        form = {"From": self.settings.number, "To": message.place.chat, "Body": plain(message.text)}
        return (await self._api.ask("POST", "Messages.json", _Sent, data=form)).sid

    async def take(self, callback: Callback) -> Receipt:
        fields = parse_qsl(callback.body.decode(errors="replace"), keep_blank_values=True)
        if not self._is_signed(callback, fields):
            raise Forged("The signature is missing or wrong. Check the channel's `public_url` and auth token.")
        form = dict(fields)
        id, sender = form.get("MessageSid"), form.get("From", "")
        if id and form.get("To") == self.settings.number and re.fullmatch(_NUMBER, sender):
            message = Incoming(id, Place(sender), sender, form.get("Body", ""), sender)
            await self.host.receive(await self._downloads.attach(message, _files(form)))
        return _NO_REPLY

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and super().fits(plain(markdown))

    async def close(self) -> None:
        await self._api.close()

    def _is_signed(self, callback: Callback, fields: Sequence[tuple[str, str]]) -> bool:
        """Twilio signs the address with its port at some times, and without at others."""
        url = urlsplit(self.settings.public_url)._replace(query=callback.query, fragment="")
        host, _, port = url.netloc.partition(":")
        port = port or ("443" if url.scheme == "https" else "80")
        form = "".join(name + value for name, value in sorted(set(fields)))
        signed = (url._replace(netloc=each).geturl() + form for each in (host, f"{host}:{port}"))
        digests = (hmac.digest(self._token.encode(), each.encode(errors="replace"), "sha1") for each in signed)
        given = callback.headers.get("x-twilio-signature", "")
        return any(is_same(given, b64encode(each).decode()) for each in digests)


def _files(form: Mapping[str, str]) -> list[RemoteFile]:
    files = []
    for number in range(_MAX_FILES):
        if url := form.get(f"MediaUrl{number}"):
            kind = form.get(f"MediaContentType{number}", "")
            name = f"file{mimetypes.guess_extension(kind) or ''}"
            files.append(RemoteFile(name, url, kind, is_voice=kind.startswith("audio/")))
    return files
