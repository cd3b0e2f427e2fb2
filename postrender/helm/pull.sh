#!/bin/sh
# The update hook of the helm4 layout, where the source is out of Helm's sight and Helm cannot pull it.
set -eu
source=${HELM_PLUGIN_DIR%/*}/.jobledger/source

# A link is the user's own folder, and a detached head is a version that they pinned: neither is ours to move.
if [ ! -L "$source" ] && [ -d "$source/.git" ] && git -C "$source" symbolic-ref --quiet HEAD >/dev/null; then
  git -C "$source" pull --quiet --ff-only
fi
exec sh "$source/postrender/helm/install.sh" update
