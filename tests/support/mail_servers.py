"""A real Dovecot for the channel's inbox, and a real aiosmtpd for its replies.

The tests play the receiving mail server: they write the Authentication-Results header, and store the mail.
"""

import asyncio
import grp
import imaplib
import os
import pwd
import secrets
import ssl
import subprocess
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path
from typing import NamedTuple

import msgspec
from aiosmtpd.smtp import SMTP, AuthResult
from support.daemons import LOOPBACK, free_ports, relay, running
from support.markup import shown
from support.remote import need

from lodger.service.channels.channel import Attachment
from lodger.service.channels.email import Email
from lodger.testing.channels import Seen, eventually

PASSWORD = "open-sesame"
PERSON = "person@people.test"
PASSED = "mx.lodger.test; dmarc=pass header.from=people.test"

# It reads none of the system's settings. Without chroots and other users, it needs no privileges.
_CONFIG = """
protocols = imap
listen = {host}
base_dir = {folder}/run
state_dir = {folder}/state
log_path = /dev/stderr
default_internal_user = {user}
default_login_user = {user}
default_internal_group = {group}
first_valid_uid = 1
ssl_cert = <{folder}/cert.pem
ssl_key = <{folder}/key.pem
mail_location = maildir:~/mail
mail_fsync = never
auth_failure_delay = 0
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = home={folder}/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


class Dovecot(NamedTuple):
    folder: Path
    port: int
    tls_port: int


@contextmanager
def dovecot():
    """Every address has a mailbox. Root runs it as nobody, who can't enter pytest's folders."""
    program, user = need("dovecot"), pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory(prefix="dovecot-", dir="/tmp", ignore_cleanup_errors=True) as name:
        server = Dovecot(folder := Path(name), *free_ports(2))
        _make_certificate(folder)
        owner = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        (folder / "config").write_text(_CONFIG.format(host=LOOPBACK, password=PASSWORD, **owner, **server._asdict()))
        for path in (folder, *folder.iterdir()):
            os.chown(path, user.pw_uid, user.pw_gid)
        as_user = {} if os.getuid() else {**owner, "extra_groups": []}
        with running([program, "-F", "-c", folder / "config"], server.port, folder / "log", cwd=folder, **as_user):
            yield server


def _make_certificate(folder):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mail -keyout key.pem -out cert.pem"
    command = [need("openssl"), *make.split(), "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


class Submissions:
    """aiosmtpd's handler. `verdicts` hold its answer by command, and None hangs up."""

    def __init__(self):
        self.mails = []
        self.recipients = []
        self.verdicts = {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self._verdict(server, "RCPT")

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        return self._verdict(server, "DATA")

    def _verdict(self, server, command):
        if (verdict := self.verdicts.get(command, "250 OK")) is None:
            server.transport.abort()
        return verdict or "421 Gone"


def _authenticate(server, session, envelope, mechanism, login):
    return AuthResult(success=login.password == PASSWORD.encode(), handled=False)


class MailPlatform:
    person = PERSON
    has_groups = False
    keeps_missed = True

    def __init__(self, dovecot, line, smtp, smtp_ports):
        self.address = f"u{secrets.token_hex(6)}@lodger.test"
        self.dovecot = dovecot
        self.smtp = smtp
        self.smtp_ports = smtp_ports
        self._line = line
        self._host = None

    def channel(self, host, *, with_wrong_secret=False, **settings):
        self._host = host
        usual = {
            "address": self.address,
            "authserv_id": "mx.lodger.test",
            "imap_host": LOOPBACK,
            "imap_port": self._line.port,
            "smtp_host": LOOPBACK,
            "smtp_port": self.smtp_ports["starttls"],
            "poll_seconds": 0.02,
        }
        variables = {"EMAIL_PASSWORD": "wrong-password" if with_wrong_secret else PASSWORD}
        return Email("email", msgspec.convert(usual | settings, Email.Settings), variables, host)

    async def started(self):
        """Whatever arrives before this is the old inbox."""
        await eventually(lambda: self._host.recall(f"read:{self.address}"))

    def mail(self, body, headers=None):
        """Raw bytes. A header that is None is left out."""
        usual = {"Authentication-Results": PASSED, "From": f"Person <{PERSON}>", "To": self.address}
        usual["Message-ID"] = f"<{secrets.token_hex(8)}@people.test>"
        lines = "".join(
            f"{name}: {value}\r\n" for name, value in (usual | (headers or {})).items() if value is not None
        )
        return lines.encode() + (body if isinstance(body, bytes) else f"\r\n{body}".encode())

    async def store(self, *mails):
        def append():
            with imaplib.IMAP4(LOOPBACK, self.dovecot.port, 60) as imap:
                imap.login(self.address, PASSWORD)
                assert all(imap.append("INBOX", None, None, mail)[0] == "OK" for mail in mails)

        await asyncio.to_thread(append)

    async def say(self, text, attachment=None):
        await self.started()
        await self.store(self.mail(mime(text, *filter(None, [attachment]))))

    async def impersonate(self, text):
        """With a forged From, which fails or passes for another domain, and with the address for a display name."""
        failed, elsewhere = PASSED.replace("pass", "fail"), PASSED.replace("people.test", "impostor.test")
        await self.store(
            *(self.mail(text, {"Authentication-Results": each}) for each in (None, failed, elsewhere)),
            self.mail(text, {"Authentication-Results": elsewhere, "From": f'"{PERSON}" <me@impostor.test>'}),
        )

    async def seen(self):
        return [Seen(shown(mail.get_body().get_content()), next(_files(mail), None)) for mail in self.smtp.mails]

    async def cut(self):
        self._line.cut()


def mime(text, *files):
    content = EmailMessage()
    content.set_content(text)
    for file in files:
        content.add_attachment(file.data, *file.media_type.split("/"), filename=file.name)
    return content.as_bytes()


def _files(mail):
    for part in mail.iter_attachments():
        yield Attachment(part.get_filename(), part.get_content_type(), part.get_payload(decode=True))


@asynccontextmanager
async def mail_platform(dovecot):
    tls, handler, ports = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Submissions(), {}
    tls.load_cert_chain(dovecot.folder / "cert.pem", dovecot.folder / "key.pem")
    async with AsyncExitStack() as stack:
        for security in ("tls", "starttls", "plain"):
            options = {"tls_context": tls} if security == "starttls" else {"auth_require_tls": False}
            server = await asyncio.get_running_loop().create_server(
                lambda options=options: SMTP(handler, hostname="lodger.test", authenticator=_authenticate, **options),
                LOOPBACK,
                0,
                ssl=tls if security == "tls" else None,
            )
            stack.callback(server.close)
            ports[security] = server.sockets[0].getsockname()[1]
        yield MailPlatform(dovecot, await stack.enter_async_context(relay(dovecot.tls_port)), handler, ports)
