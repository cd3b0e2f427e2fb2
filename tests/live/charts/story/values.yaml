hostPath: ""
image: localhost/busybox:1
# One is in the Job's command, the other in the ConfigMap that it reads as a variable and as a file.
code: A
config: one
# One more key in that ConfigMap.
extra: false
# Two more, in the spellings that Helm 4.2.0 alters around a post-renderer.
prose: false
# False leaves the Job out of the release.
job: true
# The events for which the Job and its ConfigMap are hooks. The release then has another ConfigMap.
hook: ""
annotations: {}
backoffLimit: 0
# A hook that holds an install after Helm has checked who owns what, while the file hold-barrier exists.
barrier: false
