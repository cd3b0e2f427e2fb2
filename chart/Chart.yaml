apiVersion: v2
name: jobledger
description: Kubernetes Jobs that run once per change, never break an upgrade, and tell you what happened.
type: application
version: 0.1.0
appVersion: 0.1.0
# Stand-ins need the Job's spec.managedBy.
kubeVersion: ">=1.32.0-0"
keywords: [jobs, migrations, hooks, operator]
annotations:
  artifacthub.io/license: Apache-2.0
