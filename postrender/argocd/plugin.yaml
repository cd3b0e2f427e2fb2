# Read by argocd-cmp-server in the sidecar; it is no object of the cluster. With no `discover`, the plugin serves
# only the Applications that name it.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: jobledger
spec:
  generate:
    command: [jobledger-argocd]
  parameters:
    static:
      - name: options
        collectionType: map
        tooltip: jobledger's options for every Job, such as managed, record and image
      - name: rules-files
        collectionType: array
        tooltip: Rules files in the repository
      - name: rules
        tooltip: The text of a rules file, applied after those
      - name: release-name
        tooltip: By default the Application's name
      - name: values-files
        collectionType: array
        tooltip: "Helm: values files in the repository"
      - name: values
        tooltip: "Helm: values as YAML, which beat the files"
      - name: set
        collectionType: map
        tooltip: "Helm: --set"
      - name: set-string
        collectionType: map
        tooltip: "Helm: --set-string"
      - name: build-dependencies
        itemType: boolean
        string: "true"
        tooltip: "Helm: fetch the dependencies that charts/ lacks"
      - name: skip-crds
        itemType: boolean
        string: "false"
        tooltip: "Helm: leave out crds/"
      - name: recurse
        itemType: boolean
        string: "false"
        tooltip: "Plain manifests: read subfolders too"
      - name: exclude
        collectionType: array
        tooltip: "Plain manifests: globs of files to leave out"
      - name: include
        collectionType: array
        tooltip: "Plain manifests: globs of the only files to read"
