# Values for the argo-cd chart: jobledger's health checks and its plugin. Set the sidecar's image below.
# Helm replaces lists, so add any extraContainers and volumes of your own to these.
configs:
  cm:
    resource.customizations.health.jobledger.dev_ManagedJob: &health |
      local status = obj.status or {}
      -- A status that is about an earlier spec would release the next wave before this one has run.
      if status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
        return { status = "Progressing", message = "waiting for jobledger's operator to see this version" }
      end
      local holds = {}
      for _, condition in ipairs(status.conditions or {}) do
        holds[condition.type] = condition.status == "True"
      end
      local health = { status = "Progressing", message = status.message or status.state or "" }
      if holds.Stalled then
        health.status = "Degraded"
        if (status.reason or "") ~= "" then
          health.message = status.reason .. ": " .. health.message
        end
      elseif holds.Ready then
        health.status = "Healthy"
      end
      local url = (status.ansibleJobResult or {}).url or ""
      if url ~= "" then
        health.message = health.message .. " (" .. url .. ")"
      end
      return health
    resource.customizations.health.jobledger.dev_AnsibleJob: *health
    # Optional, and for every Job that Argo CD shows. Its own check takes a Job that was ever suspended for Healthy
    # while it runs, and the operator creates each run suspended.
    resource.customizations.health.batch_Job: |
      local holds = {}
      for _, condition in ipairs((obj.status or {}).conditions or {}) do
        if condition.status == "True" then
          holds[condition.type] = condition.message or ""
        end
      end
      if holds.Failed then
        return { status = "Degraded", message = holds.Failed }
      elseif holds.Complete then
        return { status = "Healthy", message = holds.Complete }
      elseif holds.Suspended then
        return { status = "Suspended", message = holds.Suspended }
      end
      return { status = "Progressing", message = "" }

repoServer:
  extraContainers:
    - name: jobledger
      image: registry.example.com/jobledger-argocd:latest
      command: [/var/run/argocd/argocd-cmp-server]
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
        seccompProfile:
          type: RuntimeDefault
      resources:
        requests:
          cpu: 50m
          memory: 128Mi
      volumeMounts:
        - name: var-files
          mountPath: /var/run/argocd
        - name: plugins
          mountPath: /home/argocd/cmp-server/plugins
        # Never the repo-server's own, which holds every repository.
        - name: jobledger-tmp
          mountPath: /tmp
  volumes:
    - name: jobledger-tmp
      emptyDir: {}
