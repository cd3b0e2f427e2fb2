# Helm 4's `--post-renderer jobledger`. The install copies this, adding the version from ../../plugin.yaml.
apiVersion: v1
name: jobledger
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: sh
      args: ["${HELM_PLUGIN_DIR}/render.sh"]
  platformHooks:
    update:
      - command: sh
        args: [-c, 'sh "${HELM_PLUGIN_DIR%/*}/.jobledger/source/postrender/helm/pull.sh"']
    # Inline, since Helm removes the plugin's files before it runs this hook.
    delete:
      - command: sh
        args: [-c, 'rm -rf "${HELM_PLUGIN_DIR%/*}/.jobledger" "${HELM_PLUGIN_DIR%/*}/jobledger.cli"']
