"""What a render does for Argo CD: the waves of unhooked Jobs, and sync options."""

import pytest

from tests.render.support import (
    container,
    deployment,
    hash_of,
    job,
    mounting,
    options,
    refusal,
    rendered,
    resource,
    table,
)
from tests.render.test_managed import MANAGED, hand_written

ARGO = "--target=argocd"
WAVE = "argocd.argoproj.io/sync-wave"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"


def hook(name, events, weight=None, *, unhook="true", notes=None, **fields):
    key = "helm.sh/hook" if events.islower() else "argocd.argoproj.io/hook"
    order = {} if weight is None else {"helm.sh/hook-weight" if events.islower() else WAVE: str(weight)}
    return job(name, annotations={key: events} | order | options(unhook=unhook) | (notes or {}), **fields)


def in_wave(wave):
    return resource("Service", f"wave{wave}", annotations={WAVE: str(wave)})


def noted(key, given, *flags):
    return [each["metadata"].get("annotations", {}).get(key) for each in rendered(given, *flags)]


@table(
    "given, expected",
    {
        "before and after": ([hook("a", "pre-upgrade", 9), hook("b", "post-install", -9)], [-1, 1]),
        "by weight": ([hook("a", "pre-install", 5), hook("b", "PreSync", -5), hook("c", "PreSync", 5)], [-1, -2, -1]),
        "by weight, afterwards": ([hook("a", "PostSync", 10), hook("b", "post-upgrade", 9)], [2, 1]),
        "around every wave": ([hook("a", "PreSync"), hook("b", "PostSync"), in_wave(-3), in_wave(7)], [-4, 8, -3, 7]),
        "around a Sync hook": ([hook("a", "PreSync"), hook("b", "Sync", -2, unhook="false")], [-3, -2]),
        "a Sync hook stays": ([hook("a", "Sync", 4), hook("b", "PostSync")], [4, 5]),
        "the earliest phase": ([hook("a", "post-install,pre-upgrade")], [-1]),
        "Argo CD's phase wins": ([hook("a", "PostSync", notes={"helm.sh/hook": "pre-install"})], [1]),
        "after an earlier hook": ([hook("a", "PreSync", 2), hook("b", "PreSync", 1, unhook="false")], [-1, 1]),
    },
)
def test_an_unhooked_job_keeps_its_place(given, expected):
    assert noted(WAVE, given, ARGO) == [str(wave) for wave in expected]


def test_the_wave_is_on_the_resource_and_its_stand_in_and_not_in_the_hash():
    given = [hook("a", "pre-install")]
    assert noted(WAVE, given, ARGO, MANAGED) == ["-1", "-1"]
    assert noted(WAVE, given) == [None]
    assert hash_of(*rendered(given, ARGO)) == hash_of(*rendered(given))


def test_what_it_needs_comes_no_later():
    pod = mounting("settings")[1] | {"serviceAccountName": "worker"}
    hooks = [hook("a", "PreSync", 1, pod=pod), hook("b", "PreSync", 2, pod=pod), hook("c", "PostSync", pod=pod)]
    others = [resource("ConfigMap", "settings"), resource("ServiceAccount", "worker"), resource("ConfigMap", "other")]
    assert noted(WAVE, hooks + others, ARGO) == ["-2", "-1", "1", "-2", "-2", None]
    skipped = resource("ConfigMap", "settings", annotations=options(skip="true"))
    assert "needs ConfigMap settings, which is skipped" in refusal([*hooks, skipped], ARGO)


@pytest.mark.parametrize(("phase", "weight"), [("PreSync", 1), ("PostSync", -1)])
def test_it_never_changes_places_with_a_hook_that_stays(phase, weight):
    given = [hook("a", phase), hook("b", phase, weight, unhook="false")]
    assert f"would change places with the {phase} hook b" in refusal(given, ARGO)


@table(
    "given",
    {
        "a gate": [hook("a", "post-install"), deployment(container(), annotations=options(after="a"))],
        "a Job": [hook("a", "pre-install", notes=options(after="db")), resource("Service", "db")],
    },
)
def test_a_wait_for_a_later_wave_is_refused(given, rules):
    flags = (ARGO, MANAGED, "--image=localhost/jobledger:dev")
    assert "whose later sync wave would never come" in refusal(given, *flags)
    patch = [{"op": "add", "path": "/metadata/annotations/argocd.argoproj.io~1hook", "value": "Sync"}]
    assert noted(WAVE, given, *flags, rules({"name": "a", "patch": patch}))[:2] == ["0", "0"]


@table(
    "given, flags, expected",
    {
        "hash-named": ("Force=true,Replace=true", (), [None]),
        "among others": ("Replace=true, Validate=false,Force=true", (), ["Validate=false"]),
        "managed": ("Force=true,Replace=true", (MANAGED,), [None, None]),
        "a stand-in can be pruned": (
            "Prune=false,Delete=false",
            (MANAGED,),
            ["Prune=false,Delete=false", "Delete=false"],
        ),
        "its name is kept": ("Force=true,Replace=true", ("--naming=keep",), ["Force=true,Replace=true"]),
    },
)
def test_a_job_that_runs_once_per_change_is_never_recreated(given, flags, expected, target):
    assert noted(SYNC_OPTIONS, [job(annotations={SYNC_OPTIONS: given})], target, *flags) == expected


def test_hooks_and_hand_written_resources_keep_their_sync_options():
    written, notes = hand_written(job()), {SYNC_OPTIONS: "Replace=true"}
    written["metadata"]["annotations"] = notes
    given = [hook("a", "PreSync", unhook="false", notes=notes), written]
    assert noted(SYNC_OPTIONS, given, ARGO) == ["Replace=true", "Replace=true", None]
