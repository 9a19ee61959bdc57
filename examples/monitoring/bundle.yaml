# Prometheus, Alertmanager and Grafana. Each site generates its own password for
# Grafana, and can give Grafana its host name in cluster.yaml:
#
#   addons:
#     monitoring:
#       values:
#         grafana: {ingress: {enabled: true, hosts: [grafana.dc1.example.com]}}
#
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: monitoring
addons:
  - name: monitoring
    helm:
      ref: oci://ghcr.io/prometheus-community/charts/kube-prometheus-stack
      version: 88.5.3
      namespace: monitoring
    skipImages: [quay.io/thanos/thanos:v0.42.4] # an argument names it, but only a Thanos sidecar runs it
