hostPath: ""
# The migration logs it, and then runs until the file migrated-<version> appears. The app serves it.
version: 1
