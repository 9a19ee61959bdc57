# Each hook's pod starts only once the test has made the ConfigMap gate-NAME.
{{- range $name, $event := dict "migrate" "pre-upgrade" "farewell" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations: {helm.sh/hook: {{ $event }}, helm.sh/hook-weight: 5}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: hook
          image: {{ $.Values.image }}
          args: [get, {{ $.Values.migrate | quote }}]
          envFrom: [{configMapRef: {name: gate-{{ $name }}}}]
{{- end }}
{{- if .Release.IsInstall }}
---
apiVersion: v1
kind: Secret
metadata: {name: key, annotations: {helm.sh/hook: pre-install}}
stringData: {password: {{ randAlpha 20 }}}
{{- end }}
