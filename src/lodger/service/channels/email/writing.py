"""An `Outgoing` as a mail."""

import hashlib
import re
from email import policy
from email.message import EmailMessage
from email.utils import formatdate

from lodger.core.text import harmless, one_line
from lodger.service.channels.channel import Attachment, Outgoing
from lodger.service.channels.email.reading import Thread
from lodger.service.channels.shared.html_markup import with_links

# Any server takes 7 bits. Refolding would encode a long message id, and break the thread.
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")
_FILE_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII)


def message_id(message: Outgoing, own_address: str) -> str:
    digest = hashlib.sha256(f"{own_address} {message.place.chat} {message.key}".encode()).hexdigest()
    return f"<{digest[:32]}@{own_address.partition('@')[2]}>"


def write(message: Outgoing, own_address: str, thread: Thread | None) -> bytes:
    mail = EmailMessage(_POLICY)
    mail["From"] = own_address
    mail["To"] = message.place.chat
    mail["Subject"] = _header_text(_subject(message, thread))
    mail["Date"] = formatdate(usegmt=True)
    mail["Auto-Submitted"] = "auto-replied" if thread else "auto-generated"
    mail["X-Auto-Response-Suppress"] = "All"  # the same, to Exchange
    mail.set_raw("Message-ID", message_id(message, own_address))
    if thread:
        mail.set_raw("In-Reply-To", thread.references[-1])
        mail.set_raw("References", "\n ".join(thread.references))
    mail.set_content(message.text)
    mail.add_alternative(with_links(message.text), subtype="html")
    if message.attachment:
        _attach(mail, message.attachment)
    return mail.as_bytes()


def _subject(message: Outgoing, thread: Thread | None) -> str:
    if thread:
        return thread.subject if thread.subject.lower().startswith("re:") else f"Re: {thread.subject}"
    first_line = message.attachment.name if message.attachment else message.text.strip().partition("\n")[0]
    return one_line(first_line.strip("#*` "), 70)


def _attach(mail: EmailMessage, file: Attachment) -> None:
    found = _FILE_TYPE.match(file.media_type)
    maintype, subtype = found.groups() if found else ("application", "octet-stream")
    mail.add_attachment(file.data, maintype=maintype, subtype=subtype, filename=_header_text(file.name))


def _header_text(text: str) -> str:
    """Python would decode what looks like an encoded word, and that may hold a line break and a new header."""
    return harmless(one_line(text, 255)).replace("=?", "= ?")
