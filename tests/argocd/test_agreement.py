"""A real repo-server is asked for each folder twice: as `source.helm` or `source.directory`, and through the plugin.

Both Applications are spelt out in override files, so that Argo CD reads their fields by name.
"""

import json
import shutil
from pathlib import PurePath
from typing import NamedTuple

import pytest

from tests.argocd.oracle import generate_manifests
from tests.argocd.support import CHART, chart, entries, write
from tests.live.argocd import git, repo_server
from tests.render.support import job, resource, stream, table

pytestmark = pytest.mark.skipif(not shutil.which("argocd"), reason="needs argocd; run ci/setup")

PATH = "apps/shop"


def yml(*names):
    return stream(*(resource("ConfigMap", name) for name in names)).decode()


def jsn(name, **fields):
    return json.dumps(resource("ConfigMap", name, **fields))


def listed(kind, items):
    return json.dumps({"apiVersion": "v1", "kind": kind, "items": items})


def spread(*names):
    """One object in each of these files."""
    return {name: jsn(f"file-{count}") for count, name in enumerate(names)}


def plain(**fields):
    """The same Application in both spellings."""
    ours = {name: "true" if value is True else [value] for name, value in fields.items()}
    return {"directory": fields}, ours


def settings(typed, strings):
    parameters = [{"name": name, "value": value} for name, value in typed.items()]
    parameters += [{"name": name, "value": value, "forceString": True} for name, value in strings.items()]
    return {"helm": {"parameters": parameters}}, {"set": typed, "set-string": strings}


def values_files(*names):
    return {"helm": {"valueFiles": names}}, {"values-files": list(names)}


UNSAID = {}, {}
SKIP = "# +argocd:skip-file-rendering\n"
TREE = spread("a.yaml", "a,b.yaml", "b.yaml", "config.json", "env/c.yaml", "env/deep/d.yml", "other/e.yaml", "x1.yaml")
KUSTOMIZATION = {"kustomization.yaml": "{resources: [a.yaml], namePrefix: k-}", "a.yaml": yml("a")}
TEXTS = ["a,b=c", r"a\,b", r"a\,b,c", "--help", "two\nlines é", "007", "1", "true", "null", ""]
VARIABLES = [
    *("$ARGOCD_APP_REVISION", "v${ARGOCD_APP_REVISION_SHORT}x", "$ARGOCD_APP_REVISION_SHORT_8"),
    *("$ARGOCD_APP_SOURCE_PATH", "$ARGOCD_APP_SOURCE_REPO_URL", "$ARGOCD_APP_SOURCE_TARGET_REVISION"),
    *("$ARGOCD_APP_NAMESPACE", "$ARGOCD_APP_PROJECT_NAME", "$$ARGOCD_APP_NAME", "$(echo a) `echo b`", "5$"),
]
SPELT = {f"key{count}": value for count, value in enumerate(TEXTS + VARIABLES)}
SCALARS = """\
apiVersion: example.com/v1
kind: Widget
metadata: {name: scalars}
spec:
  bare: [y, no, ~, 010, 08, 1e3, 1.0, 1.5, 1e30, 0.0000001, 12:30, 2024-01-01, 9007199254740993]
  quoted: ["y", "no", "~", "010", "08", "1e3", "0o7", "1_0", "=", "<<", "", " a", "a\\n\\n", "\\0\\u2028"]
  base: &base {1: one, true: yes}
  merged: {<<: *base, empty: {}, nothing: null}
"""


class Answers(NamedTuple):
    """Each a list of objects, or the text of a refusal."""

    alone: list | str
    plugin: list | str


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with repo_server(tmp_path_factory.mktemp("argocd"), "helm3") as servers:
        yield servers.address


@pytest.fixture
def ask(address, tmp_path):
    def both(files, application):
        alone, parameters = application
        plugin = {"name": "jobledger", "parameters": entries({"options": {"skip": "true"}} | parameters)}
        overrides = {".argocd-source-alone_shop.yaml": alone, ".argocd-source-plugin_shop.yaml": {"plugin": plugin}}
        write(tmp_path / PATH, files | {name: json.dumps(source) for name, source in overrides.items()})
        for command in (["init"], ["add", "--all"], ["commit", "--message=Add"]):
            git(tmp_path, *command)
        source = tmp_path.as_uri(), PATH, git(tmp_path, "rev-parse", "HEAD")
        return Answers(*(generate_manifests(address, f"{side}_shop", *source) for side in Answers._fields))

    return both


@table(
    "files, application",
    {
        "marked files": (
            {"a.yaml": yml("a"), "b.yaml": SKIP + stream(job()).decode(), "c.yaml": yml("c") + SKIP + "{{ broken"},
            UNSAID,
        ),
        "hidden files and folders": (spread(".a.yaml", ".hidden/b.yaml", "c/.d.json", ".yaml"), plain(recurse=True)),
        "names and subfolders": (
            spread("a.yml", "b.YAML", "c.yaml.bak", "d.yaml/e.yaml", "f g.json", "é.yaml", "sub/Chart.yaml"),
            UNSAID,
        ),
        "files that are no manifests": (
            {"a.yaml": yml("a"), "values.yaml": "replicas: 3", "site.yml": "- hosts: all", "empty.yaml": ""}
            | {"template.yaml": "{{ a }}: [", "comment.yaml": "# nothing", "null.yaml": "---\nnull\n---\n"},
            UNSAID,
        ),
        "encodings": (
            {f"{name}.yaml": ("\ufeff" + yml(name)).encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be")}
            | {"marked.json": "\ufeff" + jsn("marked"), "crlf.yaml": yml("c", "d").replace("\n", "\r\n")}
            | {"emoji.json": jsn("emoji", data={"a": "🚀 /"}).replace(" /", r" \/"), "e.yaml": jsn("e") + jsn("f")},
            UNSAID,
        ),
        "scalars": ({"a.yaml": SCALARS}, UNSAID),
        "lists": (
            {"a.json": listed("List", [resource("ConfigMap", "a"), job()]), "b.yaml": listed("ConfigMapList", None)}
            | {"c.yaml": listed("List", []), "d.yaml": listed("SecretList", [resource("Secret", "d")])},
            UNSAID,
        ),
        "links": (
            {"../shared/a.txt": yml("a"), "../shared/b.yaml": yml("b"), "a.yaml": PurePath("../shared/a.txt")}
            | {"folder": PurePath("../shared"), "lost.yaml": PurePath("nothing"), "again.yaml": PurePath("a.yaml")},
            plain(recurse=True),
        ),
        "Jsonnet that is marked or excluded": (
            {"a.yaml": yml("a"), "b.jsonnet": SKIP + jsn("b"), "c.jsonnet": jsn("c"), "d.libsonnet": "{}"},
            plain(exclude="c.*"),
        ),
        "markers of documents": (
            {
                "a.yaml": f"--- # first\n{jsn('a')}\n...\n---\n---\n{jsn('b')}",
                "c.yaml": yml("c") + "data:\n  a: |\n    x",
            }
            | {"d.yaml": "replicas: 3\n---\n" + jsn("d"), "e.yaml": "kind: Cluster\nnodes: []"},
            UNSAID,
        ),
        "the order of files": (spread("a/b.yaml", "a.yaml", "a-b.yaml", "B.yaml"), plain(recurse=True)),
        "one alternative": (TREE, plain(recurse=True, include="{*.yaml}")),
        "nested braces": (TREE, plain(recurse=True, exclude="{a.yaml,env/{c.yaml,deep/*},other/e.yaml}")),
        "what a shell would read otherwise": (
            spread("1.yaml", "1..3.yaml", "^b.yaml", "ab.yaml", "bb.yaml", "*c.yaml", "cc.yaml", "{d}.yaml", "d.yaml"),
            plain(exclude=r"{{1..3}.yaml,[^a]b.yaml,\*c.yaml,\{d\}.yaml}"),
        ),
        "braces in exclude": (TREE, plain(recurse=True, exclude="{config.json,env/*}")),
        "include and exclude": (TREE, plain(recurse=True, include="*.y*ml", exclude="{[!a-w]?.yaml,**/deep/**}")),
        "a star between slashes in include": (TREE, plain(recurse=True, include="env/**/c.yaml")),
        "a star between slashes in exclude": (TREE, plain(recurse=True, exclude="env/*/c.yaml")),
        "an empty include": (KUSTOMIZATION, ({}, {"include": [""]})),
        "several globs": (
            TREE,
            (
                {"directory": {"recurse": True, "exclude": r"{a\,b.yaml,*.json,{env,other}/*}"}},
                {"recurse": "true", "exclude": ["a,b.yaml", "*.json", "{env,other}/*"]},
            ),
        ),
        "an override that selects the plugin": (
            {"a.yaml": yml("a"), ".argocd-source.yaml": "plugin: {name: jobledger}"},
            ({"plugin": None}, {}),
        ),
        "a chart beside a kustomization": (CHART | KUSTOMIZATION, ({}, {"release-name": "other"})),
        "the same, with values": (CHART | KUSTOMIZATION, ({"helm": {"values": "a: 1"}}, {"values": "a: 1"})),
        "its other name": (CHART | {"Kustomization": "resources: [a.yaml]", "a.yaml": yml("a")}, UNSAID),
        "a kustomization read as plain": (KUSTOMIZATION, plain(include="a.*")),
        "an overlay": (
            {f"../base/{name}": text for name, text in KUSTOMIZATION.items()}
            | {"kustomization.yml": "{resources: [../base], configMapGenerator: [{name: c, literals: [a=b]}]}"},
            UNSAID,
        ),
        "a chart with CRDs, a test and a dependency": (
            CHART
            | {"Chart.yaml": chart(dependencies=[{"name": "db", "version": "1.0.0", "repository": "file://../db"}])}
            | {"../db/Chart.yaml": chart("db"), "../db/templates/a.yaml": yml("db"), "crds/a.yaml": yml("crd")}
            | {"templates/test.yaml": stream(job(annotations={"helm.sh/hook": "test"}))},
            UNSAID,
        ),
        "a release's name, and no CRDs": (
            CHART | {"crds/a.yaml": yml("crd")},
            ({"helm": {"releaseName": "other", "skipCrds": True}}, {"release-name": "other", "skip-crds": "true"}),
        ),
        "set": (CHART, settings(SPELT | {r"a\.b.c[1]": "x", "list": r"{x,y\,z}"}, {})),
        "set-string": (CHART, settings({"key0": "beaten"}, SPELT)),
        "values files": (
            CHART
            | {"env/a.yaml": "{a: 1, b: 1}", "env/b.yaml": "{a: 2, b: 2, c: 2}", "../../top.yaml": "{c: 3, d: 3}"}
            | {"production.yaml": "{d: 4, e: 4}"},
            values_files("env/*", "/top.yaml", "env/a.yaml", "$ARGOCD_APP_NAMESPACE.yaml", "/top.yaml"),
        ),
        "values files in subfolders": (
            CHART
            | {"env/z.yaml": "{a: 1, b: 1}", "env/.h.yaml": "{a: 0, h: 0}", "env/m/a.yaml": "{b: 2, c: 2}"}
            | {"env/m/n/a.yaml": "{c: 3, d: 3}", "env/m-/a.yaml": "{d: 4}", "../../t1.yaml": "e: 5"},
            values_files("env/**/*.yaml", "/t[0-9].y?ml"),
        ),
        "two stars in a name": (
            CHART | {"env/z.yaml": "{a: 1, b: 1}", "env/a.yaml": "{a: 2, c: 2}", "env.yaml": "d: 3"},
            values_files("env/**.yaml"),
        ),
    },
)
def test_the_plugin_emits_what_argo_cd_does(ask, files, application):
    alone, plugin = ask(files, application)
    assert alone
    assert isinstance(alone, list), alone
    assert plugin == alone


@table(
    "files, application, cause",
    {
        "a broken manifest": ({"a.yaml": yml("a"), "b.yaml": yml("b") + "data: ["}, UNSAID, "b.yaml"),
        "a stray document after a manifest": ({"a.yaml": yml("a") + "---\nreplicas: 3\n"}, UNSAID, "a.yaml"),
        "broken JSON in a YAML file": ({"a.yaml": yml("a"), "b.yaml": jsn("b") + jsn("c")[:-9]}, UNSAID, "b.yaml"),
        "a JSON array": ({"a.yaml": yml("a"), "b.json": f"[{jsn('b')}]"}, UNSAID, "b.json"),
        "two objects in a JSON file": ({"a.json": jsn("a") + jsn("b")}, UNSAID, "a.json"),
        "JSON with comments": ({"a.yaml": yml("a"), "b.json": '{\n// b\n"b": 1\n}'}, UNSAID, "b.json"),
        "a manifest with no kind": ({"a.yaml": "apiVersion: v1\n# kind: Pod\nmetadata: {}"}, UNSAID, "a.yaml"),
        "a glob that finds no values": (CHART, values_files("env/*"), "matched no files"),
    },
)
def test_the_plugin_refuses_what_argo_cd_does(ask, files, application, cause):
    for answer in ask(files, application):
        assert isinstance(answer, str), answer
        assert cause in answer


@table(
    "files, application, cause",
    {
        "Jsonnet": ({"a.jsonnet": jsn("a")}, UNSAID, "a.jsonnet is Jsonnet"),
        "braces in a glob of values": (CHART | {"a.yaml": "a: 1"}, values_files("{a,b}.*"), "{a,b}.* has a brace"),
        "an unclosed brace": (TREE, plain(exclude="{a,b"), "{a,b has an unclosed brace"),
        "two ranges in a bracket": (TREE, plain(exclude="[a-z0-9].yaml"), "has a range and more in one bracket"),
        "escapes of JSON's among YAML": (
            {"a.yaml": jsn("a", data={"a": "\N{ROCKET}"}) + "\n---\n" + jsn("b"), "z.yaml": yml("z")},
            UNSAID,
            "a.yaml",
        ),
        "a kustomization as manifests": (KUSTOMIZATION, plain(exclude="k*"), "is a Kustomize folder"),
    },
)
def test_the_plugin_names_what_it_cannot_do(ask, files, application, cause):
    alone, plugin = ask(files, application)
    assert isinstance(alone, list), alone
    assert cause in plugin


def test_the_plugin_keeps_text_that_argo_cd_alters(ask):
    texts = {"a": r"C:\dir", "b": "pa$$word", "c": "a$HOME", "d": "{x,y}"}
    alone, plugin = (json.loads(shown["data"]["values"]) for (shown,) in ask(CHART, settings({}, texts)))
    assert alone == {"a": "C:dir", "b": "pa$word", "c": "a", "d": ["x", "y"]}
    assert plugin == texts


def test_json_that_is_no_object_is_left_out(ask):
    """Alone, the repo-server hands it on, and the controller then fails the Application for want of a kind."""
    alone, plugin = ask({"a.yaml": yml("a"), "renovate.json": '{"extends": ["config:base"]}', "b.json": "{}"}, UNSAID)
    assert plugin == [each for each in alone if each and "kind" in each] != alone
