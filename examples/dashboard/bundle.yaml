# The Headlamp dashboard, from its chart repository.
# Locked and built from the project's source against a stand-in registry; not installed.
apiVersion: kubeferry/v1
kind: Bundle
name: dashboard
addons:
  - name: headlamp
    helm:
      ref: https://kubernetes-sigs.github.io/headlamp/headlamp
      version: 0.45.0
      namespace: headlamp
      values:
        service: {type: NodePort}
