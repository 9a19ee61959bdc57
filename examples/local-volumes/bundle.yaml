# Volumes on the nodes' own disks, as the default storage class. The extra
# local-volumes gives the same in one line; use an add-on to change its settings.
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: local-volumes
addons:
  - name: local-path
    namespace: local-path-storage
    manifests:
      - https://raw.githubusercontent.com/rancher/local-path-provisioner/v0.0.37/deploy/local-path-storage.yaml
    discoverImages: true # A ConfigMap names the helper pod's image.
    patches:
      - target: {kind: StorageClass, name: local-path}
        merge: {metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
