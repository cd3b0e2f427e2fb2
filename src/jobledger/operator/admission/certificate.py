"""A replica's self-signed certificate. Its key is made at start, is never stored, and dies with the process."""

import os
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_CLOCK_SKEW = timedelta(days=1)
# Trust ends when the certificate leaves the bundle. An expiry could only cause an outage.
_LIFETIME = timedelta(days=3650)
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class Identity(NamedTuple):
    pod: str
    certificate: bytes
    context: ssl.SSLContext


def issue(pod: str, host: str) -> Identity:
    """It is no CA, so it vouches for nothing but itself."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, pod)])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # `ssl` takes a key only by path. This one leads to memory.
    with open(os.memfd_create("key"), "wb", buffering=0) as file:
        file.write(certificate + secret)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return Identity(pod, certificate, context)


def by_pod(bundle: bytes) -> dict[str, bytes]:
    """The certificates in a bundle. One that cannot be read is left out."""
    found = {}
    for pem in _PEM.findall(bundle):
        with suppress(ValueError, IndexError):
            subject = x509.load_pem_x509_certificate(pem).subject
            found[str(subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)] = pem + b"\n"
    return found
