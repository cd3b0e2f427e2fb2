"""The CRDs' CEL rules, which only an API server evaluates, still admit what earlier versions stored."""

import json

from tests.compatibility.test_snapshots import FILES, RESOURCES, stored


def test_the_crds_admit_every_stored_spec(ns, crds):
    resources = [each for file in FILES for each in stored(file, *RESOURCES)]
    stream = "\n".join(json.dumps(each | {"metadata": {"name": "stored"}}) for each in resources)
    admitted = ns.kubectl("create", "--dry-run=server", "--output=name", "--filename=-", stdin=stream).stdout.split()
    assert len(admitted) == len(resources) > 0
