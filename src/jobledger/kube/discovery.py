"""Reading objects of any kind, such as those of a chart."""

from jobledger.core.manifest.tree import Tree, sequence, text
from jobledger.kube.client import Client
from jobledger.kube.kinds import Kind


class Discovery:
    """It asks once for the kinds of each API version."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._served: dict[str, list[Tree]] = {}

    def live(self, manifest: Tree) -> Tree | None:
        """The object that a manifest stands for, if it exists."""
        version, kind = text(manifest, "apiVersion"), text(manifest, "kind")
        if not (name := text(manifest, "metadata", "name")):
            return None
        if version not in self._served:
            listing = self._client.get(Kind(version, "APIResourceList", ""), "", "")
            self._served[version] = [each for each in sequence(listing, "resources") if "/" not in each["name"]]
        if not (found := next((each for each in self._served[version] if each["kind"] == kind), None)):
            return None
        namespace = (text(manifest, "metadata", "namespace") or self._client.namespace) if found["namespaced"] else ""
        return self._client.get(Kind(version, kind, found["name"]), namespace, name)
