"""Prints, as a pip.conf, the settings of this machine's pip that say how to reach an index.

Settings that point at local files are left out, since an image build cannot see those. The one
exception is `cert`: the build overrides it with the place where it mounts the bundle.
"""

import ast
import subprocess
import sys

ADDRESSES = {"index-url", "extra-index-url", "find-links"}
OTHERS = {"cert", "proxy", "trusted-host", "timeout", "default-timeout", "retries"}
WEAKEST_FIRST = ["global", "install", ":env:"]


def main() -> None:
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings: dict[str, list[str]] = {}
    for section in WEAKEST_FIRST:
        for line in listing.splitlines():
            if line.startswith(f"{section}."):
                name, _, value = line.removeprefix(f"{section}.").partition("=")
                settings[name] = ast.literal_eval(value).split()
    print("[global]")
    for name, words in sorted(settings.items()):
        if name in ADDRESSES:
            words = [word for word in words if word.startswith(("http://", "https://"))]
        if words and name in ADDRESSES | OTHERS:
            print(f"{name} = {' '.join(words)}")


if __name__ == "__main__":
    main()
