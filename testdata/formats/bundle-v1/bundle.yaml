apiVersion: kubeferry/v1
kind: Bundle
name: test
platforms: [linux/amd64]
images:
  - {ref: "registry.example.com/app:2", roles: [worker]}
files:
  - {name: notes, url: "https://files.example.com/notes", install: /etc/notes, mode: "0644"}
addons:
  - name: web
    namespace: shop
    manifests: ["https://files.example.com/web.yaml"]
    patches:
      - {target: {kind: Deployment, name: web}, merge: {spec: {replicas: 2}}}
      - target: {kind: Deployment}
        json: [{op: add, path: /spec/template/spec/containers/0/args/-, value: --verbose}]
