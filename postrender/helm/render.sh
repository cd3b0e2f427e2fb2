#!/bin/sh
# What Helm 4's `--post-renderer jobledger` runs. Every render pays for it, so it starts no other process.
bin=$HELM_PLUGIN_DIR/bin

# bin/python is a link, which dangles once the interpreter it was built on is removed.
if [ -x "$bin/python" ] && [ -x "$bin/jobledger-postrender" ]; then
  JOBLEDGER_ERRORS_AS=helm4 exec "$bin/jobledger-postrender" "$@"
fi

# Helm 4 discards stderr. It does print the file name of a document that it cannot read, and then applies
# nothing. `helm4_error` in the renderer reports its errors the same way.
cat <<YAML
kind: [error]
metadata:
  annotations:
    postrenderer.helm.sh/postrender-filename: >-
      jobledger: the Python environment of the plugin is missing or broken;
      run helm plugin uninstall jobledger, then install it again
YAML
