# cert-manager, with its CRDs.
# Run in the lab, with the chart and images built from the project's source: it issued a self-signed certificate.
apiVersion: kubeferry/v1
kind: Bundle
name: cert-manager
addons:
  - name: cert-manager
    helm:
      ref: oci://quay.io/jetstack/charts/cert-manager
      version: v1.21.1
      namespace: cert-manager
      values:
        crds: {enabled: true}
