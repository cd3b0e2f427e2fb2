"""What holds for every page. Examples that need a cluster are also run by the live tests of their subject."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from jobledger.cli.helm import command_line
from jobledger.cli.helm.command_line import RENDER_FLAGS, split_flags
from jobledger.core.resources import Resource
from jobledger_postrender.entrypoints.arguments import parse_arguments
from tests.cli.flags import RENDERING
from tests.render.support import container, deployment, job, merged, name_of, pod_of, rendered

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def blocks(page, *languages):
    return [body for language, body in BLOCK.findall(page.read_text()) if language in languages]


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    targets = re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(page))
    }


def commands(page):
    """What follows `jobledger`, in blocks and in running text."""
    scripts = [*blocks(page, "sh"), *(line for b in blocks(page, "console") for line in re.findall(r"(?m)^\$ (.*)", b))]
    lines = [line for script in scripts for line in script.replace("\\\n", "").splitlines()]
    lines += re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))
    found = (re.search(r"(?:^|[|&(] ?)(?:helm )?jobledger ([a-z][^|<>&)]*)", line) for line in lines)
    return [match[1].strip() for match in found if match]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    broken = [(str(to), at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links(PAGES["README.md"])}


@pytest.mark.parametrize(
    "line", sorted({line for page in PAGES.values() for line in commands(page) if line.split()[0] in RENDERING})
)
def test_the_post_renderer_takes_the_values_of_its_flags(line):
    given = command_line.read(shlex.split(line, comments=True), lambda flag: RENDER_FLAGS.get(flag, False)).flags
    assert parse_arguments([str(flag) for flag in split_flags(given)[0]], "test")


@pytest.mark.parametrize("block", [b for b in blocks(PAGES["lifecycle.md"], "yaml") if b.startswith("spec:")])
def test_the_lifecycle_fields_make_a_valid_resource(block):
    given = yaml.safe_load(block)["spec"]
    resource = Resource.parse({"metadata": {"name": "a"}, "spec": {"jobTemplate": {"spec": job()["spec"]}} | given})
    assert resource.problem == ""
    assert set(given) <= set(resource.spec.model_dump(by_alias=True, exclude_unset=True))


def test_the_gate_example_adds_a_gate():
    (block,) = [b for b in blocks(PAGES["lifecycle.md"], "yaml") if b.startswith("kind:")]
    found = rendered([job(), merged(deployment(container()), yaml.safe_load(block))], "--managed", "--image=j:1")
    (web,) = [each for each in found if each["kind"] == "Deployment"]
    assert [each["name"] for each in pod_of(web)["initContainers"]] == ["jobledger-gate"]


def test_the_rules_example_does_what_it_says(tmp_path):
    (rules := tmp_path / "rules.yaml").write_text(*blocks(PAGES["options.md"], "yaml"))
    web = deployment(container(), name="shop-web", initContainers=[container("wait", image="kubectl", args=[])])
    given = [job("shop-schema-7", container(), container("cloud-sql-proxy")), job("shop-seed"), web]
    schema, seed, web = rendered(given, f"--rules={rules}")
    assert re.fullmatch(r"shop-schema-h\w{10}", name_of(schema))
    assert [each["name"] for each in pod_of(schema)["initContainers"]] == ["cloud-sql-proxy"]
    assert pod_of(web)["initContainers"][0]["args"][-1] == f"job/{name_of(seed)}"
