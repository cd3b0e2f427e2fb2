#!/bin/sh
# What `helm jobledger` runs.
bin=${HELM_PLUGIN_DIR%/*}/.jobledger/bin

# bin/python is a link, which dangles once the interpreter it was built on is removed.
if [ -x "$bin/python" ] && [ -x "$bin/jobledger" ]; then
  exec "$bin/jobledger" "$@"
fi
echo "jobledger: the Python environment of the plugin is missing or broken;" \
  "run helm plugin uninstall jobledger, then install it again" >&2
exit 1
