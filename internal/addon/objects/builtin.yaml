# The kinds that Kubernetes has built in, whether or not they are turned on by default.
#
# From 1.33 on, this is what api/discovery in each release's source lists. The
# earlier removals are here only so that a message can name the release.
# `since` is the first minor version with the API, and `removed` the first without it.
- apiVersion: v1
  kinds: [ComponentStatus, Namespace, Node, PersistentVolume]
- apiVersion: v1
  kinds: [Binding, ConfigMap, Endpoints, Event, LimitRange, PersistentVolumeClaim, Pod, PodTemplate,
    ReplicationController, ResourceQuota, Secret, Service, ServiceAccount]
  namespaced: true
- apiVersion: admissionregistration.k8s.io/v1
  kinds: [MutatingWebhookConfiguration, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingWebhookConfiguration]
- apiVersion: admissionregistration.k8s.io/v1
  kinds: [MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding]
  since: 36
- apiVersion: admissionregistration.k8s.io/v1alpha1
  kinds: [MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding]
- apiVersion: admissionregistration.k8s.io/v1beta1
  kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  removed: 22
- apiVersion: admissionregistration.k8s.io/v1beta1
  kinds: [ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding]
  removed: 34
- apiVersion: admissionregistration.k8s.io/v1beta1
  kinds: [MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding]
  since: 34
- apiVersion: apiextensions.k8s.io/v1
  kinds: [CustomResourceDefinition]
- apiVersion: apiextensions.k8s.io/v1beta1
  kinds: [CustomResourceDefinition]
  removed: 22
- apiVersion: apiregistration.k8s.io/v1
  kinds: [APIService]
- apiVersion: apiregistration.k8s.io/v1beta1
  kinds: [APIService]
  removed: 22
- apiVersion: apps/v1
  kinds: [ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet]
  namespaced: true
- apiVersion: apps/v1beta1
  kinds: [ControllerRevision, Deployment, StatefulSet]
  namespaced: true
  removed: 16
- apiVersion: apps/v1beta2
  kinds: [ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet]
  namespaced: true
  removed: 16
- apiVersion: authentication.k8s.io/v1
  kinds: [SelfSubjectReview, TokenReview]
- apiVersion: authorization.k8s.io/v1
  kinds: [SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectAccessReview]
- apiVersion: authorization.k8s.io/v1
  kinds: [LocalSubjectAccessReview]
  namespaced: true
- apiVersion: autoscaling/v1
  kinds: [HorizontalPodAutoscaler]
  namespaced: true
- apiVersion: autoscaling/v2
  kinds: [HorizontalPodAutoscaler]
  namespaced: true
- apiVersion: autoscaling/v2beta1
  kinds: [HorizontalPodAutoscaler]
  namespaced: true
  removed: 25
- apiVersion: autoscaling/v2beta2
  kinds: [HorizontalPodAutoscaler]
  namespaced: true
  removed: 26
- apiVersion: batch/v1
  kinds: [CronJob, Job]
  namespaced: true
- apiVersion: batch/v1beta1
  kinds: [CronJob]
  namespaced: true
  removed: 25
- apiVersion: certificates.k8s.io/v1
  kinds: [CertificateSigningRequest]
- apiVersion: certificates.k8s.io/v1
  kinds: [ClusterTrustBundle]
  since: 37
- apiVersion: certificates.k8s.io/v1
  kinds: [PodCertificateRequest]
  namespaced: true
  since: 37
- apiVersion: certificates.k8s.io/v1alpha1
  kinds: [ClusterTrustBundle]
  removed: 37
- apiVersion: certificates.k8s.io/v1alpha1
  kinds: [PodCertificateRequest]
  namespaced: true
  since: 34
  removed: 35
- apiVersion: certificates.k8s.io/v1beta1
  kinds: [ClusterTrustBundle]
- apiVersion: certificates.k8s.io/v1beta1
  kinds: [CertificateSigningRequest]
  removed: 22
- apiVersion: certificates.k8s.io/v1beta1
  kinds: [PodCertificateRequest]
  namespaced: true
  since: 35
- apiVersion: coordination.k8s.io/v1
  kinds: [Lease]
  namespaced: true
- apiVersion: coordination.k8s.io/v1alpha2
  kinds: [LeaseCandidate]
  namespaced: true
- apiVersion: coordination.k8s.io/v1beta1
  kinds: [LeaseCandidate]
  namespaced: true
- apiVersion: coordination.k8s.io/v1beta1
  kinds: [Lease]
  namespaced: true
  removed: 22
- apiVersion: discovery.k8s.io/v1
  kinds: [EndpointSlice]
  namespaced: true
- apiVersion: discovery.k8s.io/v1beta1
  kinds: [EndpointSlice]
  namespaced: true
  removed: 25
- apiVersion: events.k8s.io/v1
  kinds: [Event]
  namespaced: true
- apiVersion: events.k8s.io/v1beta1
  kinds: [Event]
  namespaced: true
  removed: 25
- apiVersion: extensions/v1beta1
  kinds: [PodSecurityPolicy]
  removed: 16
- apiVersion: extensions/v1beta1
  kinds: [DaemonSet, Deployment, NetworkPolicy, ReplicaSet]
  namespaced: true
  removed: 16
- apiVersion: extensions/v1beta1
  kinds: [Ingress]
  namespaced: true
  removed: 22
- apiVersion: flowcontrol.apiserver.k8s.io/v1
  kinds: [FlowSchema, PriorityLevelConfiguration]
- apiVersion: flowcontrol.apiserver.k8s.io/v1beta1
  kinds: [FlowSchema, PriorityLevelConfiguration]
  removed: 26
- apiVersion: flowcontrol.apiserver.k8s.io/v1beta2
  kinds: [FlowSchema, PriorityLevelConfiguration]
  removed: 29
- apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
  kinds: [FlowSchema, PriorityLevelConfiguration]
  removed: 32
- apiVersion: internal.apiserver.k8s.io/v1alpha1
  kinds: [StorageVersion]
- apiVersion: lifecycle.k8s.io/v1alpha1
  kinds: [Eviction, EvictionRequest]
  namespaced: true
  since: 37
- apiVersion: networking.k8s.io/v1
  kinds: [IPAddress, IngressClass, ServiceCIDR]
- apiVersion: networking.k8s.io/v1
  kinds: [Ingress, NetworkPolicy]
  namespaced: true
- apiVersion: networking.k8s.io/v1beta1
  kinds: [IngressClass]
  removed: 22
- apiVersion: networking.k8s.io/v1beta1
  kinds: [IPAddress, ServiceCIDR]
  removed: 37
- apiVersion: networking.k8s.io/v1beta1
  kinds: [Ingress]
  namespaced: true
  removed: 22
- apiVersion: node.k8s.io/v1
  kinds: [RuntimeClass]
- apiVersion: node.k8s.io/v1beta1
  kinds: [RuntimeClass]
  removed: 25
- apiVersion: policy/v1
  kinds: [PodDisruptionBudget]
  namespaced: true
- apiVersion: policy/v1beta1
  kinds: [PodSecurityPolicy]
  removed: 25
- apiVersion: policy/v1beta1
  kinds: [PodDisruptionBudget]
  namespaced: true
  removed: 25
- apiVersion: rbac.authorization.k8s.io/v1
  kinds: [ClusterRole, ClusterRoleBinding]
- apiVersion: rbac.authorization.k8s.io/v1
  kinds: [Role, RoleBinding]
  namespaced: true
- apiVersion: rbac.authorization.k8s.io/v1beta1
  kinds: [ClusterRole, ClusterRoleBinding]
  removed: 22
- apiVersion: rbac.authorization.k8s.io/v1beta1
  kinds: [Role, RoleBinding]
  namespaced: true
  removed: 22
- apiVersion: resource.k8s.io/v1
  kinds: [DeviceClass, ResourceSlice]
  since: 34
- apiVersion: resource.k8s.io/v1
  kinds: [DeviceTaintRule]
  since: 37
- apiVersion: resource.k8s.io/v1
  kinds: [ResourceClaim, ResourceClaimTemplate]
  namespaced: true
  since: 34
- apiVersion: resource.k8s.io/v1alpha3
  kinds: [DeviceTaintRule]
- apiVersion: resource.k8s.io/v1alpha3
  kinds: [DeviceClass, ResourceSlice]
  removed: 34
- apiVersion: resource.k8s.io/v1alpha3
  kinds: [ResourcePoolStatusRequest]
  since: 36
- apiVersion: resource.k8s.io/v1alpha3
  kinds: [ResourceClaim, ResourceClaimTemplate]
  namespaced: true
  removed: 34
- apiVersion: resource.k8s.io/v1beta1
  kinds: [DeviceClass, ResourceSlice]
- apiVersion: resource.k8s.io/v1beta1
  kinds: [ResourceClaim, ResourceClaimTemplate]
  namespaced: true
- apiVersion: resource.k8s.io/v1beta2
  kinds: [DeviceClass, ResourceSlice]
- apiVersion: resource.k8s.io/v1beta2
  kinds: [DeviceTaintRule]
  since: 36
- apiVersion: resource.k8s.io/v1beta2
  kinds: [ResourceClaim, ResourceClaimTemplate]
  namespaced: true
- apiVersion: scheduling.k8s.io/v1
  kinds: [PriorityClass]
- apiVersion: scheduling.k8s.io/v1alpha1
  kinds: [Workload]
  namespaced: true
  since: 35
  removed: 36
- apiVersion: scheduling.k8s.io/v1alpha2
  kinds: [PodGroup, Workload]
  namespaced: true
  since: 36
  removed: 37
- apiVersion: scheduling.k8s.io/v1alpha3
  kinds: [CompositePodGroup, PodGroup, Workload]
  namespaced: true
  since: 37
- apiVersion: scheduling.k8s.io/v1beta1
  kinds: [PriorityClass]
  removed: 22
- apiVersion: scheduling.k8s.io/v1beta1
  kinds: [PodGroup, Workload]
  namespaced: true
  since: 37
- apiVersion: storage.k8s.io/v1
  kinds: [CSIDriver, CSINode, StorageClass, VolumeAttachment]
- apiVersion: storage.k8s.io/v1
  kinds: [VolumeAttributesClass]
  since: 34
- apiVersion: storage.k8s.io/v1
  kinds: [CSIStorageCapacity]
  namespaced: true
- apiVersion: storage.k8s.io/v1alpha1
  kinds: [VolumeAttributesClass]
  removed: 35
- apiVersion: storage.k8s.io/v1beta1
  kinds: [CSIDriver, CSINode, StorageClass, VolumeAttachment]
  removed: 22
- apiVersion: storage.k8s.io/v1beta1
  kinds: [VolumeAttributesClass]
  removed: 37
- apiVersion: storage.k8s.io/v1beta1
  kinds: [CSIStorageCapacity]
  namespaced: true
  removed: 27
- apiVersion: storagemigration.k8s.io/v1
  kinds: [StorageVersionMigration]
  since: 37
- apiVersion: storagemigration.k8s.io/v1alpha1
  kinds: [StorageVersionMigration]
  removed: 35
- apiVersion: storagemigration.k8s.io/v1beta1
  kinds: [StorageVersionMigration]
  since: 35
