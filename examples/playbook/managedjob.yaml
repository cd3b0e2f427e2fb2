apiVersion: jobledger.dev/v1alpha1
kind: ManagedJob
metadata:
  name: site
spec:
  ansibleCallback: true
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 12345
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: main
              image: localhost/ansible:1  # Any image with ansible-core 2.16 or later.
              command: [ansible-playbook, --inventory, /site/inventory.yaml, /site/site.yaml]
              env:
                - {name: HOME, value: /tmp}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
              volumeMounts:
                - {name: site, mountPath: /site}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: site, configMap: {name: site}}
            - {name: tmp, emptyDir: {}}
