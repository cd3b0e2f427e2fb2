# The legacy format, because it is the only one that both Helm 3 and Helm 4 can install.
# postrender/helm/layout.sh explains how Helm 4 gets its post-renderer from this.
name: jobledger
version: 0.1.0
usage: run Jobs once per change, and see what happened to them
description: Kubernetes Jobs that run once per change, never break an upgrade, and tell you what happened.
platformCommand:
  - command: sh
    args: ["${HELM_PLUGIN_DIR}/postrender/helm/cli.sh"]
hooks:
  install: sh "$HELM_PLUGIN_DIR/postrender/helm/install.sh" install
  update: sh "$HELM_PLUGIN_DIR/postrender/helm/install.sh" update
  # Inline, since Helm removes the plugin's files before it runs this hook.
  delete: rm -rf "${HELM_PLUGIN_DIR%/*}/.jobledger"
