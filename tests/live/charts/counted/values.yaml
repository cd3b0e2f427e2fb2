hostPath: ""
image: localhost/busybox:1
# The Job logs "<word> <setting>": one comes from its command, the other from a mounted ConfigMap.
word: ran
setting: a
# What the Job does after that.
then: ""
metadata:
  name: migrate
annotations: {}
# More fields of the Job's spec. They come last in the document.
spec: {}
# An image with Python turns on a Deployment that waits for the Job by name.
waiterImage: ""
