# flannel in the shape that its makers publish, with the two settings that keep
# it from crashing on hosts with no default route.
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: flannel, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flannel, namespace: kube-system}
data:
  net-conf.json: '{"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}'
  cni-conf.json: '{"name": "cbr0", "cniVersion": "0.3.1", "plugins": [{"type": "flannel", "delegate": {"hairpinMode": true, "isDefaultGateway": true}}, {"type": "portmap", "capabilities": {"portMappings": true}}]}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel, namespace: kube-system}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel}}
    spec:
      serviceAccountName: flannel
      hostNetwork: true
      tolerations: [{operator: Exists}]
      initContainers:
        - name: plugin
          image: PLUGIN_IMAGE
          command: [cp, -f, /flannel, /opt/cni/bin/flannel]
          volumeMounts: [{name: plugins, mountPath: /opt/cni/bin}]
        - name: conf
          image: FLANNEL_IMAGE
          command: [/opt/bin/install-conf, /etc/kube-flannel/cni-conf.json, /etc/cni/net.d/10-flannel.conflist]
          volumeMounts: [{name: cni, mountPath: /etc/cni/net.d}, {name: config, mountPath: /etc/kube-flannel}]
      containers:
        - name: flannel
          image: FLANNEL_IMAGE
          command: [/opt/bin/flanneld, --ip-masq, --kube-subnet-mgr, --iface=eth0]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: KUBERNETES_SERVICE_HOST, value: 10.77.0.11}
            - {name: KUBERNETES_SERVICE_PORT, value: "6443"}
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          volumeMounts: [{name: run, mountPath: /run/flannel}, {name: config, mountPath: /etc/kube-flannel}]
      volumes:
        - {name: run, hostPath: {path: /run/flannel}}
        - {name: plugins, hostPath: {path: /opt/cni/bin}}
        - {name: cni, hostPath: {path: /etc/cni/net.d}}
        - {name: config, configMap: {name: flannel}}
