"""The signature and the cipher of WeCom's callbacks."""

import base64
import hashlib
import re
import time
from collections.abc import Mapping
from xml.etree import ElementTree

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from lodger.service.channels.shared.called import Forged, is_same

KEY_FORM = "[A-Za-z0-9+/]{43}"
_MAX_XML_BYTES = 100_000
_TOLERANCE_SECONDS = 5 * 60
_PADDED_TO_BITS = 256  # twice the cipher's block
_NOISE_BYTES, _LENGTH_BYTES = 16, 4


class Seal:
    def __init__(self, token: str, key: str, company: str) -> None:
        self._token = token
        self._key = base64.b64decode(f"{key}=")
        self._company = company.encode()

    def opened(self, sealed: str, query: Mapping[str, str]) -> bytes:
        """Nothing is deciphered unless it is signed, so the padding tells a stranger nothing."""
        at = query.get("timestamp", "")
        signature = hashlib.sha1("".join(sorted([self._token, at, query.get("nonce", ""), sealed])).encode())
        if not is_same(query.get("msg_signature", ""), signature.hexdigest()):
            raise Forged("The signature is wrong. Check the Token.")
        if not (re.fullmatch("[0-9]{1,12}", at) and abs(time.time() - int(at)) <= _TOLERANCE_SECONDS):
            raise Forged("The timestamp is more than five minutes off. Check this machine's clock.")
        try:
            clear = self._deciphered(base64.b64decode(sealed))[_NOISE_BYTES:]
        except ValueError:
            raise Forged("It can't be deciphered. Check the EncodingAESKey.") from None
        end = _LENGTH_BYTES + int.from_bytes(clear[:_LENGTH_BYTES])
        if clear[end:] != self._company:
            raise Forged("It is meant for another company. Check `corp_id`.")
        return clear[_LENGTH_BYTES:end]

    def echo(self, query: Mapping[str, str]) -> str:
        """The answer to a trial of our address. Messages are sealed alike, and an overheard one must not be opened."""
        if b"<" in (word := self.opened(query.get("echostr", ""), query)):
            raise Forged("That is no trial of the address.")
        return word.decode()

    def _deciphered(self, data: bytes) -> bytes:
        cipher = Cipher(algorithms.AES(self._key), modes.CBC(self._key[:16])).decryptor()
        padding = PKCS7(_PADDED_TO_BITS).unpadder()
        return padding.update(cipher.update(data) + cipher.finalize()) + padding.finalize()


def fields_of(xml: bytes) -> dict[str, str]:
    """Entities can be declared only before the root element, so nothing may come before it."""
    if len(xml) > _MAX_XML_BYTES or not xml.lstrip().startswith(b"<xml>"):
        raise Forged(f"The body must begin with <xml>, and have at most {_MAX_XML_BYTES:,} bytes.")
    try:
        return {each.tag: each.text or "" for each in ElementTree.fromstring(xml)}
    except ElementTree.ParseError as error:
        raise Forged(f"The body is no XML: {error}.") from None
