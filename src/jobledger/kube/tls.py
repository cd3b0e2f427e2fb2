"""TLS that accepts what Go's does, whatever the version of Python."""

import ssl

from jobledger.kube.errors import ClusterError
from jobledger.pipes import piped


def context(authorities: bytes, certificate: bytes = b"", *, verifies: bool = True) -> ssl.SSLContext:
    """Trusts `authorities` alone, or without any, those of the system."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not `create_default_context`: since Python 3.13 it demands key identifiers, which older clusters lack.
    made.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    made.hostname_checks_common_name = False
    if not verifies:
        made.check_hostname, made.verify_mode = False, ssl.CERT_NONE
    elif authorities:
        try:
            made.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            problem = "the certificate authority holds no certificate, or a damaged one"
            raise ClusterError(f"{problem}; give it in PEM") from None
    else:
        made.load_default_certs()
    if certificate:
        _present(made, certificate)
    return made


def _present(made: ssl.SSLContext, certificate: bytes) -> None:
    # Python loads a key only from a path, and a pipe keeps it off the disk.
    with piped(certificate) as chain, piped(certificate) as key:
        try:
            made.load_cert_chain(chain, key, password="")
        except OSError:  # Not always an SSLError: OpenSSL's attempt to rewind the pipe leaves its mark.
            problem = "the client certificate and its key are not a pair in PEM, or the key is encrypted"
            raise ClusterError(f"{problem}; log in again") from None
