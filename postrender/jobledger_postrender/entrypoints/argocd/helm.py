"""A chart's manifests, as Argo CD itself would make them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from jobledger.core.manifest.tree import sequence, text
from jobledger_postrender.entrypoints.argocd import values
from jobledger_postrender.entrypoints.argocd.checkout import Checkout
from jobledger_postrender.entrypoints.argocd.parameters import Parameters
from jobledger_postrender.errors import RenderError

_MISSING_DEPENDENCY = "missing in charts/ directory"


def template(checkout: Checkout, given: Parameters, release: str, environment: Mapping[str, str], home: Path) -> bytes:
    """`home` is an empty folder, so that no Application sees the repositories or downloads of another."""
    own = {**environment, **{f"HELM_{kind}_HOME": str(home / kind) for kind in ("CACHE", "CONFIG", "DATA")}}
    flags = [*_destination(environment), *values.flags(checkout, given, environment, home)]
    command = ("helm", "template", *flags, f"--include-crds={not given.skip_crds}", "--", release, ".")
    try:
        return checkout.run(*command, environment=own)
    except RenderError as error:
        if not (given.build_dependencies and _MISSING_DEPENDENCY in str(error)):
            raise
    _build_dependencies(checkout, own)
    return checkout.run(*command, environment=own)


def _destination(environment: Mapping[str, str]) -> Iterator[str]:
    # Left to itself, Helm would take the namespace of the sidecar's own pod.
    yield f"--namespace={environment.get('ARGOCD_APP_NAMESPACE') or 'default'}"
    for flag, variable in (("kube-version", "KUBE_VERSION"), ("api-versions", "KUBE_API_VERSIONS")):
        if value := environment.get(variable):
            yield f"--{flag}={value}"


def _build_dependencies(checkout: Checkout, environment: Mapping[str, str]) -> None:
    repositories = list(dict.fromkeys(_repositories(checkout.folder)))
    for repository in repositories:
        if repository.startswith("file://"):
            checkout.confined(checkout.folder / repository.removeprefix("file://"), f"dependency {repository[:200]}")
    for count, repository in enumerate(repositories):
        if repository.startswith(("https://", "http://")):  # With a lock file, Helm uses only those it was given.
            checkout.run("helm", "repo", "add", "--", f"dependency-{count}", repository, environment=environment)
    checkout.run("helm", "dependency", "build", environment=environment)


def _repositories(chart: Path) -> Iterator[str]:
    """Of the lock files too, since those are what Helm builds from."""
    for name in ("Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"):
        if (file := chart / name).is_file():
            try:
                content = yaml.load(file.read_bytes(), yaml.BaseLoader)
            except yaml.YAMLError:
                raise RenderError(f"{name} is not YAML; repair it") from None
            yield from (text(each, "repository") for each in sequence(content, "dependencies"))
