#!/bin/sh
# Deploys app.yaml to the current context. Arguments go to kubectl apply: try --server-side.
set -eu
rendered=$(jobledger render --target apply --release shop <"$(dirname "$0")/app.yaml")
manifests() { printf '%s\n' "$rendered"; }

applied=$(manifests | kubectl apply --filename - --output name "$@")
# By name, since after a revert the current Job is not the newest.
for job in $(echo "$applied" | sed -n 's|^job.batch/||p'); do
  jobledger wait "$job" --timeout 10m
done
manifests | jobledger prune --release shop --filename - --yes
