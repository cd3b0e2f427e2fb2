resources: [managedjob.yaml]
# The ConfigMap is named after its content, so an edit to either file runs the playbook again.
configMapGenerator:
  - name: site
    files: [inventory.yaml, site.yaml]
configurations: [references.yaml]
