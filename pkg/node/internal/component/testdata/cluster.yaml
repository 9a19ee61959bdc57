apiVersion: kubeferry/v1
kind: Cluster
name: dc1
nodes:
  - {name: cp1, address: 10.0.0.1, roles: [etcd, control-plane], labels: {tier: core, topology.kubernetes.io/zone: a}, taints: ["core:NoExecute"]}
  - {name: w1, address: 10.0.0.2, roles: [worker]}
dns: {upstreams: [10.0.0.53, "10.0.0.54:5353"]}
api: {extraArgs: {audit-log-path: "$(HOME)\": {x"}}
etcd: {dataDir: /srv/etcd 100%, extraArgs: {snapshot-count: "5"}}
kubelet: {config: {maxPods: 50, containerLogMaxFiles: null}}
containerd: {config: {oom_score: -10}}
registries: [{host: docker.io, mirrors: ["https://b.example.com", "http://a.example.com:5000"]}]
