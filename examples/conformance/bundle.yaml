# Upstream's conformance tests for Kubernetes 1.34.3, and the images that they run. run.yaml starts them.
# Run in the lab with stand-ins under these names; upstream's own images have not been run.
apiVersion: kubeferry/v1
kind: Bundle
name: conformance
images:
  - registry.k8s.io/conformance:v1.34.3
  - registry.k8s.io/e2e-test-images/agnhost:2.56
  - registry.k8s.io/e2e-test-images/busybox:1.37.0-1
  - registry.k8s.io/e2e-test-images/httpd:2.4.38-4
  - registry.k8s.io/e2e-test-images/httpd:2.4.39-4
  - registry.k8s.io/e2e-test-images/jessie-dnsutils:1.7
  - registry.k8s.io/e2e-test-images/kitten:1.7
  - registry.k8s.io/e2e-test-images/nautilus:1.7
  - registry.k8s.io/e2e-test-images/nginx:1.14-4
  - registry.k8s.io/e2e-test-images/nginx:1.15-4
  - registry.k8s.io/e2e-test-images/nonewprivs:1.3
  - registry.k8s.io/e2e-test-images/sample-apiserver:1.29.2
  - registry.k8s.io/etcd:3.6.4-0
  - registry.k8s.io/pause:3.10.1
