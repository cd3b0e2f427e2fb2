{{- if .Values.job }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  labels: {role: migration}
  annotations: {{ .Values.hook | empty | ternary dict (dict "helm.sh/hook" .Values.hook) | merge .Values.annotations | toJson }}
spec:
  backoffLimit: {{ .Values.backoffLimit }}
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: {{ .Values.image }}
          imagePullPolicy: Never
          env:
            - name: CONFIG
              valueFrom:
                configMapKeyRef: {name: {{ .Release.Name }}-settings, key: config}
          command:
            - sh
            - -c
            - |
              cd /executions
              code={{ .Values.code }}
              seen=$code/$CONFIG/`cat /settings/config`
              if test -e /settings/extra; then seen=$seen+extra; fi
              echo "start $HOSTNAME $seen" >>log
              while test -e "hold-$code-$CONFIG"; do sleep 0.2; done
              if test -e "fail-$code-$CONFIG"; then echo "end $HOSTNAME failed" >>log; exit 1; fi
              echo "end $HOSTNAME ok" >>log
          volumeMounts:
            - {name: executions, mountPath: /executions}
            - {name: settings, mountPath: /settings}
      volumes:
        - name: executions
          hostPath: {path: {{ quote .Values.hostPath }}, type: Directory}
        - name: settings
          configMap: {name: {{ .Release.Name }}-settings}
{{- end }}
