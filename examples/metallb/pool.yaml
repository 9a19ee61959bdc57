apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: site}
spec:
  addresses: [192.0.2.0/24] # A range for documentation, which the site's patch replaces.
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: site}
spec:
  ipAddressPools: [site]
