# The default release. images.lock pins it; docs/bundles.md says where those
# pins come from. Build it with `bundle build -o k8s.tar`.
apiVersion: kubeferry/v1
kind: Bundle
name: k8s
kubernetes: v1.36.4
platforms: [linux/amd64, linux/arm64]
extras: [network-policies, metrics-server]
