# shellcheck shell=bash
# The scenes of ci/demo that need only the post-renderer.

image=${image:?set by ci/demo}
shop=(shop examples/shop)
[[ $image == localhost/jobledger:dev ]] || shop+=(--set "image=$image")
waiting=(--wait --wait-for-jobs --hide-notes)
record=(--post-renderer-args=--record "--post-renderer-args=--image=$image")

rendered_name() {
  helm template shop examples/shop --post-renderer jobledger "$@" | sed -n 's/^  name: \(shop-migrate.*\)/\1/p'
}

# Every Job, by UID: a Job that was deleted and made again under its old name would show.
job_uids() { kubectl get jobs --output 'jsonpath={.items[*].metadata.uid}'; }

scene_names() {
  title "A Job's name follows what it would do"
  local first again retargeted edited
  first=$(rendered_name)
  again=$(rendered_name)
  retargeted=$(rendered_name --set migration.target=2)
  edited=$(rendered_name --set 'migration.sql=DROP TABLE carts;')
  printf '  %-28s %s\n' "as it is" "$first" "rendered again" "$again" \
    "with a new target version" "$retargeted" "with new SQL in a ConfigMap" "$edited"
  claim "the same chart gives the same name" test "$first" = "$again"
  claim "a new pod template gives a new name" test "$first" != "$retargeted"
  claim "so does a change to a ConfigMap that it mounts" test "$first" != "$edited"
}

scene_plain_helm_fails() {
  title "Plain Helm cannot upgrade a changed Job"
  show helm install "${shop[@]}" "${waiting[@]}"
  show_failure helm upgrade "${shop[@]}" --set migration.target=2
  claim "the upgrade failed on an immutable field" output_has "field is immutable"
}

scene_jobledger_passes() {
  title "The same upgrade, with one more flag"
  show helm upgrade "${shop[@]}" --set migration.target=2 "${waiting[@]}" --post-renderer jobledger
  show kubectl logs "$(kubectl get jobs --output name)"
  claim "the upgrade passed, and the new migration ran" output_has "migrated to version 2"
}

scene_unchanged_runs_nothing() {
  title "An upgrade that changes nothing migrates nothing"
  local before
  before=$(job_uids)
  show helm upgrade "${shop[@]}" --set migration.target=2 "${waiting[@]}" --post-renderer jobledger
  show kubectl get jobs
  claim "the finished Job is still the only one" test "${before:-none}" = "$(job_uids)"
}

scene_failed_hook() {
  title "A failed hook, explained after Helm has deleted it"
  show_failure helm upgrade "${shop[@]}" --set migration.target=2,preflight.fail=true --post-renderer jobledger \
    "${record[@]}"
  claim "Helm names the hook" output_has shop-preflight
  claim "but does not say what went wrong in it" output_lacks "locked by a running backup"
  show_failure kubectl logs job/shop-preflight
  claim "the Job is gone" output_has "not found"
  show kubectl get configmap jobledger.shop-preflight \
    --output 'jsonpath={.data.state}, exit code {.data.exitCode}{"\n"}{.data.message}'
  claim "its ledger kept the exit code" output_has "failed, exit code 3"
  claim "and its last words" output_has "table orders is locked by a running backup"
}
