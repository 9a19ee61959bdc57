# MetalLB in layer 2 mode. Each site gives its own addresses in cluster.yaml:
#
#   addons:
#     metallb:
#       patches:
#         - target: {kind: IPAddressPool, name: site}
#           merge: {spec: {addresses: [10.77.0.200-10.77.0.220]}}
#
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: metallb
addons:
  - name: metallb
    helm:
      ref: https://metallb.github.io/metallb/metallb
      version: 0.16.1
      namespace: metallb-system
      values:
        frrk8s: {enabled: false} # only BGP needs it
    manifests: [pool.yaml]
