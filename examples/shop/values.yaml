# Any image with `sh` and `python3`. The default is the one that ci/image builds, so the demo pulls nothing.
image: localhost/jobledger:dev

migration:
  # The schema version to migrate to. It is in the Job's pod template, which Kubernetes refuses to change.
  target: 1
  # Mounted from a ConfigMap. Editing it leaves the Job's manifest as it was, so plain Helm runs nothing.
  sql: |
    CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY);
  # How long it pretends to work.
  seconds: 0
  # Makes it fail, and how often Kubernetes then tries again.
  fail: false
  retries: 2

web:
  # Holds new pods until the migration has completed. Needs the post-renderer's --managed and --image.
  afterMigration: false

preflight:
  # Makes the pre-upgrade hook fail, which stops the upgrade.
  fail: false
