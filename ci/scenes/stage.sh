# shellcheck shell=bash
# What the scenes of ci/demo stand on: a private Helm, a cluster, and ways to show and check things.

namespace='' # set once the cluster is ready

helm() { if [[ -n $namespace ]]; then in_cluster helm4 "$@"; else helm4 "$@"; fi; }
kubectl() { in_cluster env kubectl --namespace "$namespace" "$@"; }

title() { printf '\n== %s\n' "$*"; }

# show COMMAND...: prints the command and its output, leaves that in $output, and returns its status.
show() {
  local status=0 word line=
  for word; do
    if [[ $word == *[\ \"]* ]]; then line+=" '$word'"; else line+=" $word"; fi
  done
  printf '\n$%s\n' "$line"
  output=$("$@" 2>&1) || status=$?
  # An immutable-field error quotes the whole pod template on one line.
  awk 'length > 320 { $0 = substr($0, 1, 150) " [...] " substr($0, length - 120) } { print "  " $0 }' <<<"$output"
  return "$status"
}

# show_failure COMMAND...: the same, for a command that has to fail.
show_failure() { ! show "$@" || die "that command should have failed"; }

# claim TEXT CHECK...: says TEXT if the check passes, and ends the demo if not.
claim() {
  "${@:2}" || die "this claim does not hold: $1"
  echo "ok: $1"
}

# output_has GLOB
output_has() { [[ $output == *$1* ]]; }
output_lacks() { ! output_has "$1"; }

set_stage() {
  title "Setting up the tools and the Helm plugin"
  ci/setup --no-cluster
  stage=$(mktemp -d)
  trap clean_up EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
  unset "${!HELM_@}" KUBERNETES_SERVICE_HOST
  export HELM_DATA_HOME=$stage/data HELM_CACHE_HOME=$stage/cache HELM_CONFIG_HOME=$stage/config
  export KUBECACHEDIR=$stage/kubectl
  show helm plugin install .
}

connect_cluster() {
  title "Preparing the cluster"
  # start_cluster replaces the EXIT trap with its own.
  start_cluster || { trap clean_up EXIT; die "could not start the cluster"; }
  trap clean_up EXIT
  # Named only once it exists, so that clean_up never deletes a namespace that was someone else's.
  kubectl create namespace "jobledger-demo-$$"
  namespace=jobledger-demo-$$
  export HELM_NAMESPACE=$namespace
}

clean_up() {
  say "cleaning up"
  if [[ ${cluster:?} == given && -n $namespace ]]; then
    remove_operator || say "could not remove all of the operator"
    in_cluster env kubectl delete namespace "$namespace" --wait=false || say "could not delete namespace $namespace"
  fi
  rm -rf "$stage"
  stop_cluster
}
