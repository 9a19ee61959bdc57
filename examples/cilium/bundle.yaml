# Kubernetes with Cilium as the pod network, beside kube-proxy. In cluster.yaml:
#
#   network: {plugin: none}
#
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: cilium
kubernetes: v1.36.4
addons:
  - name: cilium
    helm:
      ref: https://helm.cilium.io/cilium
      version: 1.20.0
      namespace: kube-system
      values:
        ipam: {mode: kubernetes} # each node's own part of network.pods
        operator: {replicas: 1}  # two cannot share a node
