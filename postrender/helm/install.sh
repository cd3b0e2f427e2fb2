#!/bin/sh
# The plugin's install and update hook: install.sh install|update
#
# A folder install is only a link to someone's checkout, so nothing is ever written to the source. What the
# plugin builds goes into .jobledger in Helm's plugin directory, where the launchers and the delete hook can
# find it from HELM_PLUGIN_DIR alone: Helm 4 tells them nothing else.
set -eu

entry=${HELM_PLUGIN_DIR:?this script is run by helm plugin install}
case $entry in /*) ;; *) entry=$PWD/$entry ;; esac
plugins=${entry%/*}
state=$plugins/.jobledger

fail() {
  echo "jobledger: $*" >&2
  exit 1
}

# shellcheck source=postrender/helm/environment.sh
. "${0%/*}/environment.sh"
# shellcheck source=postrender/helm/layout.sh
. "${0%/*}/layout.sh"

# Helm only notices a second install from a source of the same name. Any other would stop all its plugins.
refuse_second_copy() {
  for manifest in "$plugins"/*/plugin.yaml; do
    if [ "$manifest" != "$entry/plugin.yaml" ] && grep -qsx 'name: jobledger' "$manifest"; then
      fail "already installed in ${manifest%/*}; run helm plugin uninstall jobledger first"
    fi
  done
}

install() {
  # Helm keeps a plugin whose hook failed, and would answer the next attempt with "plugin already exists".
  trap 'rm -rf "$entry"' EXIT
  trap 'exit 1' INT TERM
  refuse_second_copy
  trap 'rm -rf "$entry" "$state" "$plugins/jobledger.cli"' EXIT
  layout=$(choose_layout "$entry")
  rm -rf "$state"
  mkdir "$state"
  build_environment "$entry" "$state"
  "arrange_$layout" "$entry" "$state"
  trap - EXIT
}

update() {
  if [ -e "$state/source" ]; then
    layout=helm4 source=$state/source
  else
    layout=shared source=$entry
  fi
  mkdir -p "$state"
  build_environment "$source" "$state"
  "arrange_$layout" "$entry" "$state"
}

print_usage() {
  echo "Helm 3: --post-renderer \"$state/bin/jobledger-postrender\""
  echo "Helm 4: --post-renderer jobledger"
  if [ "$layout" = shared ]; then
    echo "        with HELM_PLUGINS=\"$plugins:$state/helm4\" set for that command,"
    echo "        because Helm 3 uses this plugin directory and cannot read a Helm 4 post-renderer."
    echo "        If it does not, install again under Helm 4 with JOBLEDGER_LAYOUT=helm4."
  else
    echo "Helm 3 cannot load plugins from $plugins now."
    echo "If it has to, install again with JOBLEDGER_LAYOUT=shared."
  fi
}

case ${1:-} in
  install) install ;;
  update) update ;;
  *) fail "usage: install.sh install|update" ;;
esac
print_usage
