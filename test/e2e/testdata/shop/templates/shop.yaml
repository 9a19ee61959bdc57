{{- $stored := lookup "v1" "Secret" .Release.Namespace "shop" }}
apiVersion: v1
kind: Secret
metadata: {name: shop}
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $stored }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  host: {{ .Values.host | quote }}
  cluster: "{{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "example.com/v1/Cart" }}"
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: 9090}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: shop
          image: {{ .Values.image }}
          imagePullPolicy: Always
          args: [{{ .Values.command }}]
          readinessProbe: {tcpSocket: {port: 9090}, periodSeconds: 1}
{{- if .Values.legacy }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: legacy}
{{- end }}
{{- if .Values.volume }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
{{- end }}
