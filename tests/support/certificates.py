"""A certificate for a server on loopback. A test trusts it by setting SSL_CERT_FILE."""

import subprocess

from support.daemons import LOOPBACK
from support.remote import need

DOMAIN = "lodger.test"


def make_certificate(folder):
    """Writes cert.pem and key.pem."""
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    command = [need("openssl"), *make.split(), "-addext", f"subjectAltName=IP:{LOOPBACK},DNS:{DOMAIN}"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
