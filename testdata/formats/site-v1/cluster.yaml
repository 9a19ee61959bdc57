# The keys in this folder are samples, and belong to no cluster.
# The passphrase of w1-encrypted.kit is "sample".
apiVersion: kubeferry/v1
kind: Cluster
name: sample
nodes:
  - {name: cp1, address: 10.0.0.1, roles: [etcd, control-plane]}
  - {name: w1, address: 10.0.0.2, roles: [worker], labels: {tier: app}}
