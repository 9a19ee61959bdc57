# The files of a release that is too old for `kubernetes:`, for hosts that are set
# up by other means. `nodeinstall load` installs them. They are pinned as first
# downloaded; add sha256 where you know it.
# Not run.
apiVersion: kubeferry/v1
kind: Bundle
name: kubernetes-1.15
files:
  - name: hyperkube
    url: https://dl.k8s.io/release/v1.15.4/bin/linux/{arch}/hyperkube
    provides: [kubelet, kubectl]
  - name: kubeadm
    url: https://dl.k8s.io/release/v1.15.4/bin/linux/{arch}/kubeadm
  - name: cni-plugins
    url: https://github.com/containernetworking/plugins/releases/download/v0.8.1/cni-plugins-linux-{arch}-v0.8.1.tgz
    extract: {"*": /opt/cni/bin/}
