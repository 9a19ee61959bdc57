# Volumes on the nodes' own disks, as the default storage class.
apiVersion: kubeferry/v1
kind: Bundle
name: local-volumes
images:
  # The provisioner's helper pod is named inside a ConfigMap, where no search finds it.
  - docker.io/library/busybox:latest
addons:
  - name: local-path
    namespace: local-path-storage
    manifests:
      - https://raw.githubusercontent.com/rancher/local-path-provisioner/v0.0.31/deploy/local-path-storage.yaml
    patches:
      - target: {kind: StorageClass, name: local-path}
        merge: {metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
