apiVersion: kubeferry/v1
kind: Cluster
name: dc1
nodes:
  - {name: cp1, address: 10.77.0.11, roles: [etcd, control-plane]}
  - {name: cp2, address: 10.77.0.12, roles: [etcd, control-plane]}
  - {name: cp3, address: 10.77.0.13, roles: [etcd, control-plane]}
  - {name: w1, address: 10.77.0.14, roles: [worker], labels: {tier: app}}
  - {name: w2, address: 10.77.0.15, roles: [worker], labels: {tier: app}}
api:
  names: [k8s.dc1.example.com]
