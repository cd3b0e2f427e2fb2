# shellcheck shell=sh
# Arranges Helm's plugin directory. Sourced by install.sh, which defines `fail`.
#
# Helm 4 takes a post-renderer only from a v1 manifest, and refuses two plugins of one name in a directory.
# Helm 3 loads no plugin at all from a directory that holds a v1 manifest. Hence two layouts:
#
#   shared  The legacy plugin stays as Helm installed it, and serves `helm jobledger` to both. Helm 4 finds
#           the post-renderer in a second directory, once HELM_PLUGINS names it.
#   helm4   The source moves out of sight, and two v1 plugins replace it: the post-renderer and the command.

# Helm 3 passes all its settings to a hook, even empty ones. Helm 4 passes none.
run_by_helm3() {
  [ -n "${HELM_BIN:-}" ] && [ -n "${HELM_KUBEAPISERVER+set}" ] && [ -z "${HELM_CONTENT_CACHE:-}" ]
}

has_helm3() (
  IFS=:
  for directory in $PATH; do
    for helm in "$directory/helm" "$directory/helm3"; do
      case $("$helm" version --short 2>/dev/null) in
        v3.*) return ;;
      esac
    done
  done
  return 1
)

# helm3_shares ENTRY: whether a Helm 3 would lose other plugins of the directory that holds ENTRY.
helm3_shares() {
  # A v1 manifest is there already, so Helm 3 has nothing left to lose.
  if grep -qs '^apiVersion:' "${1%/*}"/*/plugin.yaml; then return 1; fi
  for manifest in "${1%/*}"/*/plugin.yaml; do
    [ "$manifest" = "$1/plugin.yaml" ] || { has_helm3; return; }
  done
  return 1
}

# choose_layout ENTRY
choose_layout() {
  case ${JOBLEDGER_LAYOUT:-} in
    shared | helm4) echo "$JOBLEDGER_LAYOUT" ;;
    '') if run_by_helm3 || helm3_shares "$1"; then echo shared; else echo helm4; fi ;;
    *) fail "JOBLEDGER_LAYOUT is $JOBLEDGER_LAYOUT; expected shared or helm4" ;;
  esac
}

# write_plugin SOURCE MANIFEST LAUNCHER DIRECTORY
# Uses cat, since cp would carry over the permissions of a read-only source, and the next update would fail.
write_plugin() {
  mkdir -p "$4"
  { cat "$1/postrender/helm/$2" && grep '^version:' "$1/plugin.yaml"; } >"$4/plugin.yaml"
  cat "$1/postrender/helm/$3" >"$4/$3"
}

# `helm plugin update` insists on a git repository. It fetches, skips the pull if the head is detached, and
# runs the hook of the plugin named like the remote. An empty repository that is its own remote gets us there.
make_updatable() (
  command -v git >/dev/null || return 0
  cd "$1" || return
  unset GIT_DIR GIT_WORK_TREE
  git init --quiet --template=
  git remote add origin "$1"
  commit=$(git -c user.name=jobledger -c user.email=jobledger@localhost \
    commit-tree -m "Placeholder for helm plugin update" "$(git write-tree)")
  git update-ref --no-deref HEAD "$commit"
)

# arrange_shared ENTRY STATE
arrange_shared() {
  write_plugin "$1" postrenderer.yaml render.sh "$2/helm4/jobledger"
  ln -sfn ../../bin "$2/helm4/jobledger/bin"
}

# arrange_helm4 ENTRY STATE
arrange_helm4() {
  if [ ! -e "$2/source" ]; then
    # For a folder install ENTRY is a link, so the folder itself stays where it is.
    mv "$1" "$2/source"
    mkdir "$1"
    make_updatable "$1"
  fi
  write_plugin "$2/source" postrenderer.yaml render.sh "$1"
  ln -sfn ../.jobledger/bin "$1/bin"
  write_plugin "$2/source" cli.yaml cli.sh "${1%/*}/jobledger.cli"
}
