name: kubeferry
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
maintainer: The kubeferry project
description: Installs upstream Kubernetes where there is no internet.
section: admin
rpm: {buildhost: kubeferry}
contents:
  - {src: ./package/bin/*, dst: /usr/bin/}
  - {src: ./package/lib/kubeferry, dst: /usr/lib/kubeferry, type: tree}
  - {src: ./package/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: ./package/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: ./package/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/}
  - {src: ./package/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: ./package/share/doc/kubeferry, dst: /usr/share/doc/kubeferry, type: tree}
