"""The certificate that a server makes for WebTransport. Browsers accept it by its hash."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

DAY = datetime.timedelta(days=1)
LIFE = 13 * DAY
"""Browsers want under 14 days, and the curve P-256."""


class SelfSigned:
    def __init__(self) -> None:
        self.key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "trionet")])
        self._begins = begins = _now() - 2 * DAY  # as a player's clock may be behind
        builder = x509.CertificateBuilder(
            name, name, self.key.public_key(), x509.random_serial_number(), begins, begins + LIFE
        )
        # Chromium reads no certificate without extensions, though it does not check the name.
        builder = builder.add_extension(
            x509.SubjectAlternativeName([x509.DNSName("trionet")]), False
        )
        self.certificate = builder.sign(self.key, hashes.SHA256())
        self.hash = self.certificate.fingerprint(hashes.SHA256())

    @property
    def is_fresh(self) -> bool:
        return self._begins + DAY < _now() < self._begins + LIFE - 4 * DAY


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)
