apiVersion: jobledger.dev/v1alpha1
kind: AnsibleJob
metadata:
  name: deploy
spec:
  connection_secret: awx
  job_template_name: Deploy
  organization: Ops
  limit: web
  extra_vars:
    version: "1.4.2"
  deadline: 30m
