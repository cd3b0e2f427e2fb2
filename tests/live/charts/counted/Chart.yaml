apiVersion: v2
name: counted
description: A Job that appends a line to a file on the node each time it really runs.
version: 1.0.0
