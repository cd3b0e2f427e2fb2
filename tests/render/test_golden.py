"""Answers that are stored in users' clusters. **Never update a hash here**: a new one reruns their Jobs."""

from hashlib import sha256
from pathlib import Path

from jobledger import __version__
from tests.render.spellings import APART, EQUAL
from tests.render.support import (
    HOOK,
    Object,
    container,
    cronjob,
    hash_of,
    job,
    mounting,
    name_of,
    options,
    render_bytes,
    rendered,
    resource,
    shell,
    table,
)

GOLDEN = Path(__file__).parent / "golden"


def test_a_whole_stream_byte_for_byte():
    expected = (GOLDEN / "shop.rendered.yaml").read_text().replace("VERSION", __version__)
    assert render_bytes((GOLDEN / "shop.yaml").read_bytes()).decode() == expected


def test_the_hash_is_the_sha256_of_this_text():
    text = (
        rb'{"inputs":[],"rerun":"","spec":{"completions":1,"template":{"spec":{"containers":[{"image":"app:1",'
        rb'"name":"\u0000","terminationMessagePolicy":"FallbackToLogsOnError"}],"restartPolicy":"Never"}}}}'
    )
    assert hash_of(rendered([job()])[0]) == "h" + sha256(text).hexdigest()[:10]


def test_the_hash_of_every_spelling():
    """A new pair needs a new line in the file."""
    pairs = {title: pair[:1] for title, pair in EQUAL.items()} | APART
    found = [f"{title}: {' '.join(hash_of(rendered([each])[0]) for each in pair)}" for title, pair in pairs.items()]
    assert found == (GOLDEN / "hashes.txt").read_text().splitlines()


def reader(secret: bool = False, **chosen: str) -> Object:
    fields, pod = mounting("files", secret=secret)
    return job("migrate", container(**fields), pod=pod, annotations=options(**chosen))


def waiting(name: str, on: str) -> Object:
    return job(name, shell(f"kubectl wait job/{on}"))


@table(
    "manifests, name",
    {
        "rerun": ([job(annotations=options(rerun="2"))], "migrate-h3e4c924ef0"),
        "not ASCII": ([job("migrate", container(args=["é😀"]))], "migrate-h6754139b9b"),
        "ConfigMap": (
            [reader(), resource("ConfigMap", "files", data={"a": "x\ny\n"}, binaryData={"b": "/w=="})],
            "migrate-h1e9c578a12",
        ),
        "an archive": ([reader(), resource("ConfigMap", "files", binaryData={"b": "AP8="})], "migrate-hd62955240d"),
        "Secret": (
            [reader(True, inputs="all"), resource("Secret", "files", stringData={"a": "x"})],
            "migrate-h94f996a7d9",
        ),
        "container by stem": ([job(annotations=options(container_name="stem"))], "migrate-h9c4ebb6960"),
        "sidecar": (
            [job("migrate", container(), container("b"), annotations=options(sidecars="b"))],
            "migrate-ha1abbd2d2b",
        ),
        "hook": ([job(annotations=HOOK | options(naming="hash"))], "migrate-hffb4b0107e"),
        "CronJob": ([cronjob(job(annotations=options(naming="hash")))], "migrate-h2a3e773b6e"),
        "itself": ([waiting("a", "a")], "a-hac2d57cadd"),
        "chain": ([waiting("a", "b"), job("b")], "a-hc69c60fa3d"),
        "cycle": ([waiting("a", "b"), waiting("b", "a")], "a-h7aa6426e0d"),
        "long": ([job("x" * 60)], "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-42f2d973-h2a3e773b6e"),
        "Indexed": (
            [job("x." * 29 + "x", spec={"completionMode": "Indexed", "completions": 11})],
            "x-x-x-x-x-x-x-x-x-x-x-x-x-x-x-x-x-x-x-x-41e544de-hec8d20b7ee",
        ),
    },
)
def test_names(manifests, name):
    assert name_of(rendered(manifests)[0]) == name
