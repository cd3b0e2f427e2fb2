"""What real Helm says on standard output, among the manifests, is no manifest."""

import hashlib
import json
import tarfile
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from tests.cli.helms import Shell, shell
from tests.render.support import job, rendered

MANIFEST = "application/vnd.oci.image.manifest.v1+json"


class Registry(SimpleHTTPRequestHandler):
    def guess_type(self, _: object) -> str:
        return MANIFEST


def publish(chart: Path, repository: Path) -> None:
    def blob(folder: str, media: str, data: bytes) -> dict[str, object]:
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        (repository / folder).mkdir(parents=True, exist_ok=True)
        (repository / folder / digest).write_bytes(data)
        return {"mediaType": media, "digest": digest, "size": len(data)}

    with tarfile.open(archive := chart.with_suffix(".tgz"), "w:gz") as file:
        file.add(chart, "chart")
    config = blob("blobs", "application/vnd.cncf.helm.config.v1+json", b'{"name": "chart", "version": "1.0.0"}')
    layer = blob("blobs", "application/vnd.cncf.helm.chart.content.v1.tar+gzip", archive.read_bytes())
    manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]}).encode()
    blob("manifests", MANIFEST, manifest)
    (repository / "manifests/1.0.0").write_bytes(manifest)


@pytest.fixture(scope="module")
def sh(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Shell]:
    with shell(tmp_path_factory.mktemp("helms")) as made:
        publish(made.folder / "chart", made.folder / "v2/chart")
        yield made


@pytest.fixture(scope="module")
def registry(sh: Shell) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Registry, directory=sh.folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"oci://127.0.0.1:{server.server_port}"
        server.shutdown()


SCRIPTS = {
    # Helm 4.2.4 tells of a pull on standard output, where 3.19 and 4.2.0 use standard error.
    "a chart in a registry": "helm template $REGISTRY/chart --version 1.0.0 --plain-http --set job=seed 2>&1",
    "a dependency": "cd $(mktemp -dp .); echo '{apiVersion: v2, name: top, version: 1.0.0, dependencies: [{name: chart,"
    " version: 1.0.0, repository: file://../chart}]}' >Chart.yaml; helm template . --dependency-update"
    " --set chart.job=seed",
}


@pytest.mark.parametrize("major", [3, 4])
@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_only_manifests_are_passed_on(sh: Shell, registry: str, major: int, script: str) -> None:
    result = sh(major, f"{script} | tee /dev/stderr | jobledger-postrender --target apply", REGISTRY=registry)
    assert result.stderr.startswith(("Pulled: ", "Saving ")), result.stderr
    assert [each["kind"] for each in yaml.safe_load_all(result.stdout)] == ["ConfigMap", "Job"]


def test_the_same_words_in_a_manifest_stay() -> None:
    notes = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "notes"}}
    notes["data"] = {"log": "Pulled: example/chart:1\nDigest: sha256:00\nSaving 1 charts\n"}
    assert rendered([notes, job()])[0] == notes
