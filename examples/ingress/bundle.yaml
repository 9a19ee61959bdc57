# Traefik as the default ingress controller, on the ports 30080 and 30443 of every node.
# With MetalLB, remove the values: the chart's own service is a LoadBalancer.
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: ingress
addons:
  - name: traefik
    helm:
      ref: oci://ghcr.io/traefik/helm/traefik
      version: 41.3.0
      namespace: traefik
      values:
        service: {spec: {type: NodePort}}
        ports: {web: {nodePort: 30080}, websecure: {nodePort: 30443}}
