# The Headlamp dashboard, from its chart repository.
apiVersion: kubeferry/v1
kind: Bundle
name: dashboard
addons:
  - name: headlamp
    chart:
      ref: https://kubernetes-sigs.github.io/headlamp/headlamp
      version: 0.33.0
      namespace: headlamp
      values:
        service: {type: NodePort}
