# What `kubernetes: VERSION` brings. The bundler packs this list and the
# installer asks for it, so the two cannot disagree.
apiVersion: kubeferry/v1
kind: Catalog
default: v1.36.4

# Versions by Kubernetes minor. A component not named here has Kubernetes' own
# version. pause and CoreDNS follow kubeadm's defaults for the minor.
#
# `make versions` has run these with Kubernetes v1.33.4, v1.34.3, v1.35.4,
# v1.36.4 and v1.37.2, but for crictl v1.33.0 and v1.35.0, pause and flannel's
# CNI plugin, for which the lab has stand-ins.
releases:
  v1.33:
    <<: &common
      etcd: v3.6.14
      containerd: v2.3.4
      runc: v1.4.3
      cni-plugins: v1.9.1
      flannel: v0.28.9
      flannel-cni-plugin: v1.9.1-flannel3
    etcd: v3.5.33
    crictl: v1.33.0
    pause: "3.10"
    coredns: v1.12.0
  v1.34: {<<: *common, crictl: v1.34.0, pause: 3.10.1, coredns: v1.12.1}
  v1.35: {<<: *common, crictl: v1.35.0, pause: 3.10.1, coredns: v1.13.1}
  v1.36: {<<: *common, crictl: v1.36.0, pause: 3.10.2, coredns: v1.14.2}
  # Before v3.7.4, etcd 3.7 panics on a log that still has entries from 3.5.
  v1.37: {<<: *common, crictl: v1.37.0, pause: 3.10.2, coredns: v1.14.6, etcd: v3.7.4}

# Only a bundle with a `helm` add-on carries this. Keep it at the version in
# go.mod, which renders the charts at the desk.
helmVersion: v4.3.2
helm:
  name: helm
  url: https://get.helm.sh/helm-{version}-linux-{arch}.tar.gz
  checksumURL: https://get.helm.sh/helm-{version}-linux-{arch}.tar.gz.sha256sum
  extract: {"*/helm": "/usr/local/lib/kubeferry/helm-{version}"}
  roles: [control-plane]
  minimum: v4.0.0 # the first with server-side apply, and with post-renderers that see hooks

# {version} is the version as written above; {number} is without its "v".
components:
  - name: kubeadm
    <<: &kube-binary
      url: https://dl.k8s.io/release/{version}/bin/linux/{arch}/{name}
      checksumURL: https://dl.k8s.io/release/{version}/bin/linux/{arch}/{name}.sha256
      install: /usr/local/bin/{name}
      roles: [control-plane]
  - {name: kubectl, <<: *kube-binary}
  - {name: kubelet, <<: *kube-binary, roles: &nodes [control-plane, worker]}
  - name: etcd
    url: https://github.com/etcd-io/etcd/releases/download/{version}/etcd-{version}-linux-{arch}.tar.gz
    checksumURL: https://github.com/etcd-io/etcd/releases/download/{version}/SHA256SUMS
    extract:
      "*/etcd": /usr/local/bin/etcd
      "*/etcdctl": /usr/local/bin/etcdctl
      "*/etcdutl": /usr/local/bin/etcdutl
    roles: [etcd]
    minimum: v3.5.24 # kubeadm's floor for an external etcd
  - name: containerd
    # The ordinary build needs a newer glibc than many hosts have.
    url: https://github.com/containerd/containerd/releases/download/{version}/containerd-static-{number}-linux-{arch}.tar.gz
    checksumURL: https://github.com/containerd/containerd/releases/download/{version}/containerd-static-{number}-linux-{arch}.tar.gz.sha256sum
    extract:
      bin/containerd: /usr/local/bin/containerd
      bin/containerd-shim-runc-v2: /usr/local/bin/containerd-shim-runc-v2
      bin/ctr: /usr/local/bin/ctr
    roles: *nodes
    minimum: v2.0.0 # the first to read version 3 of the configuration
  - name: runc
    url: https://github.com/opencontainers/runc/releases/download/{version}/runc.{arch}
    checksumURL: https://github.com/opencontainers/runc/releases/download/{version}/runc.sha256sum
    install: /usr/local/bin/runc
    roles: *nodes
  - name: cni-plugins
    url: https://github.com/containernetworking/plugins/releases/download/{version}/cni-plugins-linux-{arch}-{version}.tgz
    checksumURL: https://github.com/containernetworking/plugins/releases/download/{version}/cni-plugins-linux-{arch}-{version}.tgz.sha256
    extract: {"*": /opt/cni/bin/}
    roles: *nodes
  - name: crictl
    url: https://github.com/kubernetes-sigs/cri-tools/releases/download/{version}/crictl-{version}-linux-{arch}.tar.gz
    checksumURL: https://github.com/kubernetes-sigs/cri-tools/releases/download/{version}/crictl-{version}-linux-{arch}.tar.gz.sha256
    extract: {crictl: /usr/local/bin/crictl}
    roles: *nodes

  - {name: kube-apiserver, image: "registry.k8s.io/{name}:{version}", roles: [control-plane]}
  - {name: kube-controller-manager, image: "registry.k8s.io/{name}:{version}", roles: [control-plane]}
  - {name: kube-scheduler, image: "registry.k8s.io/{name}:{version}", roles: [control-plane]}
  - {name: kube-proxy, image: "registry.k8s.io/{name}:{version}", roles: *nodes}
  - {name: pause, image: "registry.k8s.io/pause:{number}", roles: *nodes}
  - {name: coredns, image: "registry.k8s.io/coredns/coredns:{version}", roles: *nodes}
  - {name: flannel, image: "ghcr.io/flannel-io/flannel:{version}", roles: *nodes}
  - {name: flannel-cni-plugin, image: "ghcr.io/flannel-io/flannel-cni-plugin:{version}", roles: *nodes}

# What `extras` can add. The installer asks a bundle for every image of its
# extras, so an image that is added to one of these would invalidate old bundles.
extras:
  - name: network-policies
    images:
      - name: kube-network-policies
        version: v1.1.1
        image: "registry.k8s.io/networking/{name}:{version}"
        roles: *nodes
  - name: metrics-server
    images:
      - {name: metrics-server, version: v0.8.1, image: "registry.k8s.io/{name}/{name}:{version}", roles: *nodes}
  - name: local-volumes
    images:
      - {name: local-path-provisioner, version: v0.0.37, image: "docker.io/rancher/{name}:{version}", roles: *nodes}
      # Not library/busybox, whose tags move: an application that had it at another digest could not be loaded.
      - name: local-path-helper
        version: v1.37.0
        image: "docker.io/rancher/mirrored-library-busybox:{number}"
        roles: *nodes
