"""Certificates for servers on this machine, and for their clients."""

import subprocess
from pathlib import Path

_AUTHORITY = ["basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign"]
_LOCAL = ["subjectAltName=IP:127.0.0.1,IP:0.0.0.0,DNS:localhost"]
_IDENTIFIED = ["subjectKeyIdentifier=hash", "authorityKeyIdentifier=keyid:always"]
_UNIDENTIFIED = ["subjectKeyIdentifier=none", "authorityKeyIdentifier=none"]

# name: (issuer, extensions)
_CERTIFICATES = {
    "ca": ("ca", _AUTHORITY + _IDENTIFIED),
    "old-ca": ("old-ca", _AUTHORITY + _UNIDENTIFIED),
    "middle-ca": ("ca", _AUTHORITY + _IDENTIFIED),
    "server": ("ca", _LOCAL + _IDENTIFIED),
    "old": ("old-ca", _LOCAL + _UNIDENTIFIED),
    "branch": ("middle-ca", _LOCAL + _IDENTIFIED),
    "misnamed": ("old-ca", ["subjectAltName=DNS:api.test", *_UNIDENTIFIED]),
    "localhost": ("ca", _IDENTIFIED),
    "alice": ("ca", _IDENTIFIED),
    "bob": ("ca", _IDENTIFIED),
}


def issue(folder: Path) -> None:
    """NAME.crt and NAME.key for each. Its name is also its common name."""

    def openssl(command: str) -> None:
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    for serial, (name, (issuer, extensions)) in enumerate(_CERTIFICATES.items(), 1):
        (folder / "extensions").write_text("\n".join(extensions))
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        openssl(f"req -new -config /dev/null {key} -subj /CN={name} -out request")
        signer = f"-signkey {name}.key" if issuer == name else f"-CA {issuer}.crt -CAkey {issuer}.key"
        openssl(f"x509 -req -in request {signer} -set_serial {serial} -days 2 -extfile extensions -out {name}.crt")
