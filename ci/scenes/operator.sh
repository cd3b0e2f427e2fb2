# shellcheck shell=bash
# The scenes of ci/demo that need the operator.

image=${image:?set by ci/demo}
managed=("${shop[@]:?set by helm.sh}" --hide-notes --post-renderer jobledger --post-renderer-args=--managed)
crd=managedjobs.jobledger.dev other_crd=ansiblejobs.jobledger.dev
approval_crd=jobapprovals.jobledger.dev policy_crd=jobpolicies.jobledger.dev
migration=managedjob/shop-migrate
has_operator='' brought_crd=''

# The image as the chart's values spell it.
image_values() {
  case ${image##*/} in
    *@*) echo "image.repository=${image%@*},image.digest=${image#*@}" ;;
    *:*) echo "image.repository=${image%:*},image.tag=${image##*:}" ;;
    *) echo "image.repository=$image,image.tag=latest" ;;
  esac
}

# await STATE: until the migration has that state, for the spec that it has now.
await() {
  local generation
  generation=$(kubectl get "$migration" --output 'jsonpath={.metadata.generation}')
  kubectl wait "$migration" --for "jsonpath={.status.observedGeneration}=$generation" --timeout 2m >/dev/null
  kubectl wait "$migration" --for "jsonpath={.status.state}=$1" --timeout 2m >/dev/null
}

migration_pods() { kubectl get pods --selector jobledger.dev/stem=shop-migrate --output name; }

scene_operator() {
  title "With the operator, the migration becomes a ManagedJob"
  local values found
  values="$(image_values),watchNamespaces={${namespace:?}},rbac.aggregate=false"
  found=$(kubectl get crd "$crd" --ignore-not-found --output name)
  if [[ -n $found ]]; then values+=,crds.install=false; else brought_crd=yes; fi
  has_operator=yes
  show helm install jobledger chart --set "$values" --wait --hide-notes
  show helm upgrade "${managed[@]}" --set migration.target=2 --wait
  show kubectl get managedjobs
  claim "Helm returned once it had completed" output_has 'shop-migrate*completed'
}

scene_change_is_queued() {
  title "A change during a running migration waits its turn"
  show helm upgrade "${managed[@]}" --set migration.target=3,migration.seconds=30
  await running
  show helm upgrade "${managed[@]}" --set migration.target=4
  await updating
  show kubectl get managedjobs
  claim "version 4 is queued" output_has Queued
  await completed
  show kubectl logs --selector jobledger.dev/stem=shop-migrate --tail 1
  claim "version 3 was not killed" output_has "migrated to version 3"
  claim "and version 4 has run too" output_has "migrated to version 4"
}

scene_rollback_runs_nothing() {
  title "A rollback does not replay the old migration"
  local before
  before=$(migration_pods)
  show helm rollback shop --wait
  show kubectl get "$migration" --output 'jsonpath={.status.state}: {.status.message}'
  claim "the old version is skipped, and says why" output_has "skipped: it has completed before"
  claim "no pod was started for it" test "${before:-none}" = "$(migration_pods)"
}

scene_gate() {
  title "The app's new pods wait for the migration"
  local web=app.kubernetes.io/component=web pod
  show helm upgrade "${managed[@]}" "--post-renderer-args=--image=$image" \
    --set migration.target=5,migration.seconds=20,web.afterMigration=true
  await running
  show kubectl get pods --selector "$web"
  claim "the new pod is held at its gate" output_has Init:0/1
  claim "while the old one serves" output_has '1/1*Running'
  pod=$(kubectl get pods --selector "$web" --field-selector status.phase=Pending --output name)
  show kubectl rollout status deployment/shop-web --timeout 2m
  show kubectl logs "$pod" --container jobledger-gate
  claim "the gate opened when the migration had completed" output_has 'waiting for shop-migrate*is completed'
}

# For a cluster that outlives the demo. With the operator gone, nothing else would release a Job in flight.
remove_operator() {
  [[ -n $has_operator ]] || return 0
  local job others
  helm uninstall jobledger --ignore-not-found --wait --cascade foreground >/dev/null || return
  for job in $(kubectl get jobs --output name); do
    kubectl patch "$job" --type merge --patch '{"metadata":{"finalizers":null}}' >/dev/null
  done
  [[ -n $brought_crd ]] || return 0
  # Deleting a CRD deletes every resource of its kind, and someone else may have made one meanwhile.
  others=$(kubectl get "$crd,$other_crd,$policy_crd,$approval_crd" --all-namespaces --field-selector "metadata.namespace!=$namespace" --output name) || return
  [[ -z $others ]] && kubectl delete crd "$crd" "$other_crd" "$policy_crd" "$approval_crd" >/dev/null
}
