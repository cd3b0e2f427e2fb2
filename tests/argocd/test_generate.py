"""The plugin's command, with real Helm and Kustomize, in a folder laid out as Argo CD lays it out."""

import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from jobledger_postrender.entrypoints.argocd.main import generate
from jobledger_postrender.entrypoints.argocd.parameters import DEFAULTS, shape_of
from jobledger_postrender.errors import RenderError
from tests.argocd.support import CHART, chart, entries, write
from tests.live.harness import ROOT, run, wait_for
from tests.render.support import HASH, HOOK, job, name_of, read, render_once, resource, stream, table

each_helm = pytest.mark.parametrize("app", ["helm3", "helm4"], indirect=True)


@dataclass
class App:
    folder: Path
    environment: dict[str, str]

    def write(self, files):
        write(self.folder, files)
        return self

    def given(self, parameters):
        return self.environment | {"ARGOCD_APP_PARAMETERS": json.dumps(entries(parameters) or None)}

    def objects(self, **parameters):
        return read(generate(self.folder, self.given(parameters)))

    def values(self, **parameters):
        return json.loads(self.objects(**parameters)[0]["data"]["values"])

    def refusal(self, **parameters):
        with pytest.raises(RenderError) as caught:
            self.objects(**parameters)
        return str(caught.value)


@pytest.fixture
def app(tmp_path, request):
    """Its folder is `apps/shop`. Beside the repository lies `outside.yaml`."""
    (folder := tmp_path / "repository/apps/shop").mkdir(parents=True)
    (tmp_path / "outside.yaml").write_text("rules: []")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/helm").symlink_to(shutil.which(getattr(request, "param", "helm3")))
    environment = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "ARGOCD_APP_NAME": "team_shop",
        "ARGOCD_APP_NAMESPACE": "production",
        "ARGOCD_APP_SOURCE_PATH": "./apps/shop/",
        "KUBE_VERSION": "1.33.1",
        "KUBE_API_VERSIONS": "example.com/v1,example.com/v1/Widget",
    }
    return App(folder, environment)


@each_helm
def test_a_chart_sees_its_destination_and_its_jobs_are_rendered(app):
    jobs = stream(job(), job("check", annotations=HOOK | {"jobledger.dev/naming": "generate"}))
    app.write(CHART | {"templates/z.yaml": jobs, "crds/a.yaml": stream(resource("CustomResourceDefinition", "a"))})
    crd, shown, plain, hook = app.objects()
    assert (shown["metadata"], shown["data"]["cluster"]) == ({"name": "shop", "namespace": "production"}, "33 true")
    assert re.fullmatch(f"migrate-{HASH}", name_of(plain))
    assert (name_of(crd), hook["metadata"]["generateName"]) == ("a", "check-")

    shown, managed, *_ = app.objects(release_name="other", skip_crds="true", options={"managed": "true"})
    assert (name_of(shown), managed["kind"]) == ("other", "ManagedJob")
    assert managed["metadata"]["labels"]["app.kubernetes.io/instance"] == "other"


@each_helm
def test_values_come_in_helms_order(app):
    files = {"values.yaml": "{a: 0, b: 0, c: 0, d: 0, e: 0, f: 0}", "one.yaml": "{b: 1, c: 1, d: 1, e: 1}"}
    app.write(CHART | files | {"../../two.yaml": "{c: 2, d: 2, e: 2}"})
    given = {"values": "{d: 3, e: 3}", "set": {"e": "4", "g.h": "{x,y}"}, "set_string": {"f": "5"}}
    found = app.values(values_files=["one.yaml", "/two.yaml"], **given)
    assert found == {"a": 0, "b": 1, "c": 2, "d": 3, "e": 4, "f": "5", "g": {"h": ["x", "y"]}}


@each_helm
def test_parameters_stay_data(app):
    texts = ["a,b=c", "$(echo a) `echo b`; $HOME", "--help", "back\\slash\\", '{"json": {"a": 1}}', "two\nlines é"]
    given = {f"key{index}": text for index, text in enumerate(texts)} | {"--help": "a"}
    app.write(CHART | {"a,b.yaml": "comma: 1", "--help": "dash: 1", "[a].yaml": "bracket: 1"})
    assert app.values(set=given) == given
    assert app.values(set_string=given | {"list": "{a,b}"}) == given | {"list": "{a,b}"}
    assert app.values(values_files=["a,b.yaml", "--help", "[a].yaml"]) == {"comma": 1, "dash": 1, "bracket": 1}


@pytest.mark.parametrize("parameter", ["values-files", "rules-files"])
@table(
    "name, cause",
    {
        "above the root": ("../../../outside.yaml", "outside the repository"),
        "above it, from the root": ("/../outside.yaml", "outside the repository"),
        "through a link": ("link.yaml", "outside the repository"),
        "by its absolute path": ("{outside}", "is no file"),
        "as a URL": ("file://{outside}", "is no file"),
        "standard input": ("-", "is no file"),
        "a folder": ("templates", "is no file"),
    },
)
def test_files_come_only_from_the_repository(app, tmp_path, parameter, name, cause):
    (app.write(CHART).folder / "link.yaml").symlink_to(outside := tmp_path / "outside.yaml")
    assert cause in app.refusal(**{parameter: [name.format(outside=outside)]})


@pytest.mark.parametrize("pattern", ["../../../*.yaml", "/../*.yaml", "l*.yaml", "*/../../../../outside.yaml"])
def test_globs_find_values_only_in_the_repository(app, tmp_path, pattern):
    app.write(CHART | {"link.yaml": tmp_path / "outside.yaml"})
    assert "outside the repository" in app.refusal(values_files=[pattern])


def test_the_root_is_found_when_only_a_part_of_the_repository_is_sent(app):
    app.write(CHART | {"../../top.yaml": "a: 1"}).environment["ARGOCD_APP_SOURCE_PATH"] = "teams/red/apps/shop"
    assert app.values(values_files=["/teams/red/top.yaml"]) == app.values(values_files=["/top.yaml"]) == {"a": 1}
    assert "outside the repository" in app.refusal(values_files=["../../../outside.yaml"])


@table(
    "parameters, message",
    {
        "a misspelt name": ({"value_files": ["a"]}, "did you mean values-files?"),
        "the wrong shape": ({"values_files": "a.yaml"}, "put it under array"),
        "a number": ({"set": {"a": 1}}, "quote each value"),
        "a switch": ({"skip_crds": "perhaps"}, "use true or false"),
        "for another source": ({"recurse": "true"}, "the path is a Helm chart"),
        "a flag as the release": ({"release_name": "--help"}, "release-name is no name"),
        "a misspelt option": ({"options": {"manged": "true"}}, "did you mean managed?"),
        "an option's value": ({"options": {"naming": "--help"}}, "parameter options: --naming cannot be"),
        "rules as an option": ({"options": {"rules": "a.yaml"}}, "rules is not an option"),
        "the target as an option": ({"options": {"target": "helm"}}, "target is not an option"),
        "bad rules": ({"rules": "rules: [{nameing: keep}]"}, "parameter rules, rule 1"),
        "bad values": ({"values": "a: ["}, "helm template failed"),
    },
)
def test_a_bad_parameter_is_refused(app, parameters, message):
    assert message in app.write(CHART).refusal(**parameters)


@pytest.fixture
def chart_repository(tmp_path):
    """A server of one chart, `remote`."""
    App(tmp_path / "remote", {}).write({"Chart.yaml": chart("remote"), "templates/a.yaml": stream(job("remote"))})
    served = tmp_path / "served"
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        run("helm3", "package", tmp_path / "remote", "--destination", served)
        run("helm3", "repo", "index", served)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@each_helm
def test_missing_dependencies_are_built(app, chart_repository):
    places = {"local": "file://../local", "remote": chart_repository}
    dependencies = [{"name": name, "version": "1.0.0", "repository": place} for name, place in places.items()]
    app.write({"Chart.yaml": chart(dependencies=dependencies), "../local/Chart.yaml": chart("local")})
    app.write({"../local/templates/a.yaml": stream(job("local"))})
    assert "missing in charts/" in app.refusal(build_dependencies="false")
    first = app.objects()
    assert [name_of(each).partition("-")[0] for each in first] == ["local", "remote"]
    shutil.rmtree(app.folder / "charts")
    assert (app.folder / "Chart.lock").exists()
    assert app.objects() == first


def test_a_dependency_outside_the_repository_is_refused(app):
    dependency = {"name": "local", "version": "1.0.0", "repository": "file://../../../local"}
    app.write({"Chart.yaml": chart(dependencies=[dependency]), "../../../local/Chart.yaml": chart("local")})
    assert "outside the repository" in app.refusal()


def test_a_kustomize_folder_with_rules(app):
    base = {"../base/kustomization.yaml": "resources: [job.yaml]", "../base/job.yaml": stream(job())}
    app.write(base | {"kustomization.yaml": "{resources: [../base], namePrefix: shop-}"})
    app.write({"rules.yaml": "rules: [{stem: first, keep-ttl: true}]"})
    assert name_of(*app.objects(rules_files=["rules.yaml"])).startswith("first-h")
    assert name_of(*app.objects(rules_files=["rules.yaml"], rules="rules: [{stem: second}]")).startswith("second-h")
    assert "the path is a Kustomize folder" in app.refusal(values="a: 1")


def test_a_folder_of_manifests(app):
    def stems(**parameters):
        found = app.objects(rules_files=["rules.yaml"], **parameters)
        return [name_of(each).rpartition("-h")[0] for each in found]

    app.write({"a.json": json.dumps(job("a"), indent="\t"), "b.yml": stream(job("b"), job("c")).rstrip()})
    app.write({"d.yaml": yaml.dump(job("d")).encode("utf-16"), "more/e.yaml": stream(job("e"))})
    app.write({"rules.yaml": "rules: []", ".argocd-source.yaml": "plugin: {}", "README.md": "a: ["})
    assert stems() == ["a", "b", "c", "d"]
    assert stems(recurse="true", exclude=["b.*"]) == ["a", "d", "e"]
    app.write({"f.yaml": stream(job("f", annotations={"jobledger.dev/naming": "never"}))})
    assert "(f.yaml)" in app.refusal(rules_files=["rules.yaml"])


def test_a_manifest_that_links_out_of_the_repository_is_refused(app):
    (app.folder / "link.yaml").symlink_to("../../../outside.yaml")
    assert "link.yaml is outside the repository" in app.refusal()


def test_a_rules_file_is_no_manifest(app):
    app.write({"a.yaml": stream(job()), "rules.yaml": "# Needs no apiVersion: or metadata:\nrules: [{kind: Job}]"})
    assert name_of(*app.objects(rules_files=["rules.yaml"])).startswith("migrate-h")


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_a_job_has_the_name_that_its_own_text_gives(app, suffix):
    text = json.dumps(job(pod={"hostname": "y", "subdomain": "🚀", "activeDeadlineSeconds": 1.0})).encode()
    piped = json.loads(render_once(text, "--target=argocd", "--release=shop"))
    assert app.write({f"a.{suffix}": text}).objects() == [piped]


@table(
    "files, message",
    {
        "Helm fails": (CHART | {"templates/z.yaml": '{{ fail "no database" }}'}, "no database"),
        "Kustomize fails": ({"kustomization.yaml": "resources: [lost.yaml]"}, "kustomize build failed"),
        "the render fails": ({"a.yaml": stream(job(), job())}, "gives the stem migrate"),
        "an empty chart": ({"Chart.yaml": chart(), "templates/a.yaml": "# nothing"}, "gives no objects"),
        "an empty folder": ({"README.md": "nothing"}, "gives no objects"),
        "an empty list": ({"a.yaml": "{apiVersion: v1, kind: List, items: []}"}, "gives no objects"),
        "a list with no items": ({"a.yaml": "apiVersion: v1\nkind: List\nitems:\n"}, "gives no objects"),
        "JSON that lacks only its kind": ({"a.json": '{"metadata": {}}'}, "a.json: document 1 has no kind"),
        "empty values": ({"a.yaml": "null", "b.json": "{}", "c.yaml": "[]"}, "gives no objects"),
        "Jsonnet": ({"a.yaml": stream(job()), "b.jsonnet": "{}"}, "b.jsonnet is Jsonnet"),
    },
)
def test_a_failure_gives_one_line_and_no_manifests(app, files, message):
    result = subprocess.run("jobledger-argocd", cwd=app.write(files).folder, env=app.given({}), capture_output=True)
    assert (result.returncode, result.stdout) == (1, b"")
    (line,) = result.stderr.decode().splitlines()
    assert message in line


def test_a_render_that_argo_cd_ends_leaves_nothing_behind(app, tmp_path):
    helm, started, scratch = tmp_path / "bin/helm", tmp_path / "started", tmp_path / "scratch"
    helm.unlink()
    helm.write_text(f"#!/bin/sh\n: >{started}\nwhile kill -0 $PPID; do :; done\n")
    helm.chmod(0o755)
    scratch.mkdir()
    environment = app.write(CHART).given({"values": "password: hunter2"}) | {"TMPDIR": str(scratch)}
    with subprocess.Popen("jobledger-argocd", cwd=app.folder, env=environment, stdout=subprocess.PIPE) as plugin:
        wait_for(started.exists)
        plugin.terminate()
        assert (plugin.stdout.read(), plugin.wait()) == (b"", 143)
    assert list(scratch.iterdir()) == []


def test_every_parameter_is_announced_and_documented():
    announced = yaml.safe_load((ROOT / "postrender/argocd/plugin.yaml").read_text())["spec"]["parameters"]["static"]
    shapes = {name: shape_of(default) for name, default in DEFAULTS.items()}
    assert {each["name"]: each.get("collectionType", "string") for each in announced} == shapes
    page = (ROOT / "docs/argocd.md").read_text()
    assert dict(re.findall(r"(?m)^\| `([\w-]+)` \| `(\w+)` \|", page)) == shapes


def test_the_page_quotes_the_example():
    quoted = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/argocd.md").read_text())[1]
    assert quoted in (ROOT / "examples/argocd/application.yaml").read_text()
