# Kubernetes with Calico as the pod network. Calico's pool must be the cluster's
# network.pods, so a site that changes it says so twice in cluster.yaml:
#
#   network: {plugin: none, pods: 10.50.0.0/16}
#   addons:
#     calico:
#       values:
#         installation: {calicoNetwork: {ipPools: [{cidr: 10.50.0.0/16, encapsulation: VXLAN}]}}
#
# Any other site needs only `network: {plugin: none}`.
#
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: calico
kubernetes: v1.36.4
addons:
  - name: calico-crds
    manifests: [https://raw.githubusercontent.com/projectcalico/calico/v3.32.1/manifests/v1_crd_projectcalico_org.yaml]
  - name: calico
    helm:
      ref: https://docs.tigera.io/calico/charts/tigera-operator
      version: v3.32.1
      namespace: tigera-operator
      values:
        installation:
          calicoNetwork:
            ipPools: [{cidr: 10.244.0.0/16, encapsulation: VXLAN}]
