# Runs the conformance tests on a control plane, which keeps the report in /var/log/conformance.
# They act as the cluster's administrator, fill nodes and evict pods. Use a cluster that runs nothing else yet.
apiVersion: v1
kind: Namespace
metadata:
  name: conformance
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tests, namespace: conformance}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: conformance}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: tests, namespace: conformance}]
---
apiVersion: v1
kind: Pod
metadata: {name: tests, namespace: conformance}
spec:
  serviceAccountName: tests
  restartPolicy: Never
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  tolerations: [{operator: Exists}] # Some tests taint a node to evict its pods.
  containers:
    - name: tests
      image: registry.k8s.io/conformance:v1.34.3
      command:
        - /usr/local/bin/ginkgo
        - --focus=\[Conformance\]
        - --procs=10 # The serial tests run alone, after the others.
        - --timeout=4h
        - --no-color
        - --silence-skips
        - --force-newlines # A pod's log shows only whole lines.
        - /usr/local/bin/e2e.test
        - --
        - --provider=skeleton
        - --report-dir=/results
      volumeMounts: [{name: results, mountPath: /results}]
  volumes: [{name: results, hostPath: {path: /var/log/conformance, type: DirectoryOrCreate}}]
