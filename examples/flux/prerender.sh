#!/bin/sh
# Renders a chart into shop/, for CI to commit. Usage: prerender.sh CHART [HELM'S FLAGS]
set -eu
folder=$(dirname "$0")/shop

# In steps, since a pipe would hide Helm's failure, and Flux would prune all that an empty file leaves out.
# Flux would apply hooks as plain objects, those for tests and for uninstalling too.
templated=$("${HELM_BIN:-helm}" template shop "$@" --namespace shop --include-crds --no-hooks)
rendered=$(printf '%s\n' "$templated" | jobledger render --target apply --managed --release shop)

mkdir -p "$folder"
printf '%s\n' "$rendered" >"$folder/manifests.yaml"
