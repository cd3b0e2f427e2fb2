"""What runs in pods accepts certificates with no key identifiers, which the image's Python refuses by default."""

import pytest

from tests.kube.desk import Desk

# Each is given a folder of credentials.
PROGRAMS = {
    "the hooks": """
        from jobledger.kube import client, connection, kinds
        client.Client(connection.in_cluster(sys.argv[1])).list_at_once(kinds.POD, "shop")
    """,
    "the AWX runner": """
        from pathlib import Path
        from jobledger.core.ansible.request import Request
        from jobledger_hooks.awx.transport import Transport
        Transport(Path(sys.argv[1]), Request(job_template_name="Deploy")).get("/api/")
    """,
    "the Ansible callback": """
        from ansible_collections.jobledger.playbooks.plugins.plugin_utils.stores import Record
        Record("record", sys.argv[1]).update(str)
    """,
}
TRIALS = {
    "old": ("old", "$old_ca_crt", ""),
    "of another authority": ("old", "$ca_crt", "unable to get local issuer certificate"),
    "of another name": ("misnamed", "$old_ca_crt", "IP address mismatch"),
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
@pytest.mark.parametrize(("server", "authority", "error"), TRIALS.values(), ids=TRIALS)
def test_chain_and_name_are_all_that_counts(desk: Desk, program: str, server: str, authority: str, error: str) -> None:
    desk.write({"token": "letmein", "namespace": "shop", "ca.crt": authority, "host": f"https://127.0.0.1:${server}"})
    desk.variables |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": f"${server}"}
    code, said = desk.image_python(f"import sys\nif True:{program}", "$home")
    assert (code, {each.server for each in desk.network.visits}) == ((1, set()) if error else (0, {server})), said
    assert error in said
