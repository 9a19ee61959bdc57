# An ingress controller from its published manifest, with one more argument.
apiVersion: kubeferry/v1
kind: Bundle
name: ingress
addons:
  - name: ingress
    namespace: ingress-nginx
    manifests:
      - https://raw.githubusercontent.com/kubernetes/ingress-nginx/controller-v1.12.1/deploy/static/provider/baremetal/deploy.yaml
    patches:
      - target: {kind: Deployment, name: ingress-nginx-controller}
        json: [{op: add, path: /spec/template/spec/containers/0/args/-, value: --enable-ssl-passthrough}]
