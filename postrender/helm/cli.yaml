# Helm 4's `helm jobledger`. The install copies this, adding the version from ../../plugin.yaml.
apiVersion: v1
# The post-renderer holds the name "jobledger". The subcommand comes from `usage`, so it can still have it.
name: jobledger-cli
type: cli/v1
runtime: subprocess
config:
  usage: jobledger
  shortHelp: run Jobs once per change, and see what happened to them
runtimeConfig:
  platformCommand:
    - command: sh
      args: ["${HELM_PLUGIN_DIR}/cli.sh"]
