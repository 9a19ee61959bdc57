# Operators that start images which none of their objects name. Every fact here
# was read from the operator's source, at the tag of each version that is listed.
#
#   image     The end of the operator's own repository. Its tag is the version.
#   chart     The chart whose appVersion is the version, if the image has no tag.
#   source    Where the names are. The warning for another version points there.
#   starts    What it runs for its ordinary custom resources. `tag` is a key of a
#             release's `tags`. An image is left out if the add-on has objects of
#             `kind`, and all of them set the field `unless`.
#   releases  The versions that are covered. Any other is a warning.
#   gaps      Fields that make it use names which cannot be known at the desk.
#             Each is a warning, in which IMAGE is what the field itself spells.
apiVersion: kubeferry/v1
kind: Operators
operators:
  - name: tigera-operator
    image: tigera/operator
    source: pkg/components/calico.go of github.com/tigera/operator
    starts: # for Installation, APIServer, Goldmane and Whisker, which the chart makes by default
      - {repository: quay.io/calico/node, tag: calico}
      - {repository: quay.io/calico/cni, tag: calico}
      - {repository: quay.io/calico/typha, tag: calico}
      - {repository: quay.io/calico/kube-controllers, tag: calico}
      - {repository: quay.io/calico/pod2daemon-flexvol, tag: calico}
      - {repository: quay.io/calico/csi, tag: calico}
      - {repository: quay.io/calico/node-driver-registrar, tag: calico}
      - {repository: quay.io/calico/apiserver, tag: calico}
      - {repository: quay.io/calico/goldmane, tag: calico}
      - {repository: quay.io/calico/whisker, tag: calico}
      - {repository: quay.io/calico/whisker-backend, tag: calico}
    releases:
      - {versions: [v1.40.0], tags: {calico: v3.31.0}}
      - {versions: [v1.40.1], tags: {calico: v3.31.1}}
      - {versions: [v1.40.2], tags: {calico: v3.31.2}}
      - {versions: [v1.40.3, v1.40.4, v1.40.5, v1.40.6], tags: {calico: v3.31.3}}
      - {versions: [v1.40.7], tags: {calico: v3.31.4}}
      - {versions: [v1.40.8, v1.40.9, v1.40.10, v1.40.11, v1.40.12], tags: {calico: v3.31.5}}
      - {versions: [v1.40.13, v1.40.14], tags: {calico: v3.31.6}}
      - {versions: [v1.40.15], tags: {calico: v3.31.7}}
      - {versions: [v1.42.0, v1.42.1, v1.42.2], tags: {calico: v3.32.0}}
      - {versions: [v1.42.3, v1.42.4], tags: {calico: v3.32.1}}
    gaps:
      - kind: Installation.operator.tigera.io
        fields: [spec.registry, spec.imagePath, spec.imagePrefix]
        advice: builds its images' names from this field; list those names under images, or remove the field
      - kind: Installation.operator.tigera.io
        fields: [spec.certificateManagement]
        advice: also starts quay.io/calico/key-cert-provisioner; list it under images, with Calico's version
      - kind: GatewayAPI.operator.tigera.io
        fields: [kind]
        advice: >-
          also starts envoy-gateway, envoy-proxy and envoy-ratelimit of quay.io/calico;
          list them under images, with Calico's version
      - kind: ImageSet.operator.tigera.io
        fields: [spec.images]
        advice: starts its images by these digests; list them under images as REPOSITORY@DIGEST

  - name: Envoy Gateway
    image: envoyproxy/gateway
    chart: gateway-helm
    source: api/v1alpha1/shared_types.go of github.com/envoyproxy/gateway
    starts:
      - {repository: docker.io/envoyproxy/envoy, tag: envoy}
    releases:
      - {versions: [v1.7.0], tags: {envoy: distroless-v1.37.0}}
      - {versions: [v1.7.1], tags: {envoy: distroless-v1.37.1}}
      - {versions: [v1.7.2, v1.7.3], tags: {envoy: distroless-v1.37.2}}
      - {versions: [v1.7.4], tags: {envoy: distroless-v1.37.3}}
      - {versions: [v1.7.5], tags: {envoy: distroless-v1.37.5}}
      - {versions: [v1.8.0], tags: {envoy: distroless-v1.38.0}}
      - {versions: [v1.8.1], tags: {envoy: distroless-v1.38.1}}
      - {versions: [v1.8.2, v1.8.3], tags: {envoy: distroless-v1.38.3}}
      - {versions: [v1.9.0], tags: {envoy: distroless-v1.39.0}}

  - name: CloudNativePG
    image: cloudnative-pg/cloudnative-pg
    chart: cloudnative-pg
    source: DefaultImageName and DefaultPgbouncerImage of github.com/cloudnative-pg/cloudnative-pg
    starts:
      - repository: ghcr.io/cloudnative-pg/postgresql
        tag: postgresql
        kind: Cluster.postgresql.cnpg.io
        unless: spec.imageName
      - {repository: ghcr.io/cloudnative-pg/pgbouncer, tag: pgbouncer}
    releases:
      - {versions: [v1.27.0], tags: {postgresql: "17.5", pgbouncer: "1.24.1"}}
      - {versions: [v1.27.1], tags: {postgresql: 18.0-system-trixie, pgbouncer: "1.24.1"}}
      - {versions: [v1.27.2, v1.27.3, v1.28.0, v1.28.1], tags: {postgresql: 18.1-system-trixie, pgbouncer: "1.25.1"}}
      - versions: [v1.27.4, v1.28.2, v1.28.3, v1.29.0, v1.29.1]
        tags: {postgresql: 18.3-system-trixie, pgbouncer: "1.25.1"}
      - {versions: [v1.28.4, v1.29.2, v1.30.0], tags: {postgresql: 18.4-system-trixie, pgbouncer: "1.25.1"}}

  # Rook has no default for Ceph. This is the image of the release's own example cluster.
  - name: Rook
    image: rook/ceph
    chart: rook-ceph
    source: deploy/examples/cluster.yaml of github.com/rook/rook
    starts:
      - {repository: quay.io/ceph/ceph, tag: ceph, kind: CephCluster.ceph.rook.io, unless: spec.cephVersion.image}
    releases:
      - {versions: [v1.19.0, v1.19.1, v1.19.2, v1.19.3, v1.19.4, v1.19.5, v1.19.6], tags: {ceph: v19.2.3}}
      - {versions: [v1.19.7, v1.19.8], tags: {ceph: v19.2.4}}
      - {versions: [v1.19.9, v1.19.10], tags: {ceph: v19.2.6}}
      - {versions: [v1.20.0, v1.20.1], tags: {ceph: v20.2.1}}
      - {versions: [v1.20.2, v1.20.3, v1.20.4], tags: {ceph: v20.2.2}}
      - {versions: [v1.20.5, v1.20.6], tags: {ceph: v20.2.4}}

  - name: ceph-csi-operator
    image: cephcsi/ceph-csi-operator
    source: internal/controller/defaults.go of github.com/ceph/ceph-csi-operator
    starts:
      - {repository: registry.k8s.io/sig-storage/csi-provisioner, tag: provisioner}
      - {repository: registry.k8s.io/sig-storage/csi-attacher, tag: attacher}
      - {repository: registry.k8s.io/sig-storage/csi-resizer, tag: resizer}
      - {repository: registry.k8s.io/sig-storage/csi-snapshotter, tag: snapshotter}
      - {repository: registry.k8s.io/sig-storage/csi-node-driver-registrar, tag: registrar}
      - {repository: quay.io/cephcsi/cephcsi, tag: plugin}
    releases:
      - versions: [v1.0.0]
        tags:
          provisioner: v6.2.0
          attacher: v4.11.0
          resizer: v2.1.0
          snapshotter: v8.5.0
          registrar: v2.16.0
          plugin: v3.16.2
      - versions: [v1.0.1, v1.0.2, v1.0.3, v1.0.4]
        tags:
          provisioner: v6.2.0
          attacher: v4.12.0
          resizer: v2.1.0
          snapshotter: v8.5.0
          registrar: v2.17.0
          plugin: v3.17.0

  - name: prometheus-operator
    image: prometheus-operator/prometheus-operator
    source: pkg/operator/defaults.go of github.com/prometheus-operator/prometheus-operator
    starts:
      - repository: quay.io/prometheus/prometheus
        tag: prometheus
        kind: Prometheus.monitoring.coreos.com
        unless: spec.image
      - repository: quay.io/prometheus/alertmanager
        tag: alertmanager
        kind: Alertmanager.monitoring.coreos.com
        unless: spec.image
    releases:
      - {versions: [v0.89.0], tags: {prometheus: v3.9.1, alertmanager: v0.31.0}}
      - {versions: [v0.90.0, v0.90.1], tags: {prometheus: v3.10.0, alertmanager: v0.31.1}}
      - {versions: [v0.91.0], tags: {prometheus: v3.11.3, alertmanager: v0.32.1}}
      - {versions: [v0.92.0, v0.92.1], tags: {prometheus: v3.12.0, alertmanager: v0.33.0}}
      - {versions: [v0.93.0], tags: {prometheus: v3.13.1, alertmanager: v0.33.1}}
    gaps:
      - kind: Prometheus.monitoring.coreos.com
        <<: &version-only
          fields: [spec.version]
          unless: spec.image
          advice: makes the image's tag from this field; set spec.image too
      - {kind: Alertmanager.monitoring.coreos.com, <<: *version-only}

  # Its ClusterPolicy names every image, but see resolveDriverTag.
  - name: gpu-operator
    image: nvidia/gpu-operator
    source: controllers/object_controls.go of github.com/NVIDIA/gpu-operator
    gaps:
      - kind: ClusterPolicy.nvidia.com
        fields: [spec.driver, spec.gds, spec.gdrcopy, spec.vgpuManager]
        advice: >-
          adds the GPU node's operating system to this tag, so the image is not bundled;
          list it under images for each system, as in IMAGE-ubuntu24.04

  # Its role allows it to create DaemonSets only for ztunnel's sake.
  - name: cilium-operator
    image: cilium/operator-generic
    source: templates/cilium-operator/role.yaml of Cilium's chart
    gaps:
      - kind: ConfigMap
        fields: [data.enable-ztunnel]
        advice: needs ztunnel's image for this; if the lock does not have it, list it under images
