# Helm's binary on the control planes.
# Not run.
apiVersion: kubeferry/v1
kind: Bundle
name: helm
platforms: [linux/amd64, linux/arm64]
files:
  - name: helm
    url: https://get.helm.sh/helm-v4.2.0-linux-{arch}.tar.gz
    checksumURL: https://get.helm.sh/helm-v4.2.0-linux-{arch}.tar.gz.sha256sum
    extract: {"linux-{arch}/helm": /usr/local/bin/helm}
    roles: [control-plane]
