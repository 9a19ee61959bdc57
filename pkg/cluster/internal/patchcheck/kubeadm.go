package patchcheck

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Kubeadm checks a merge patch on kubeadm's ClusterConfiguration.
func Kubeadm(doc *strictyaml.Document, field string, patch map[string]any) {
	checker{doc: doc}.patch(field, patch, reflect.TypeFor[clusterConfiguration]())
}

// clusterConfiguration has the fields of kubeadm.k8s.io/v1beta4 as of
// Kubernetes 1.37. kubeadm's own types are in k8s.io/kubernetes, which
// nodeinstall must not link.
type clusterConfiguration struct {
	metav1.TypeMeta
	APIServer struct {
		controlPlaneComponent
		CertSANs []string `json:"certSANs"`
	} `json:"apiServer"`
	ControllerManager controlPlaneComponent `json:"controllerManager"`
	Scheduler         controlPlaneComponent `json:"scheduler"`
	Etcd              struct {
		Local    localEtcd    `json:"local"`
		External externalEtcd `json:"external"`
	} `json:"etcd"`
	Networking struct {
		ServiceSubnet string `json:"serviceSubnet"`
		PodSubnet     string `json:"podSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
	DNS struct {
		imageMeta
		Disabled bool `json:"disabled"`
	} `json:"dns"`
	Proxy struct {
		Disabled bool `json:"disabled"`
	} `json:"proxy"`
	KubernetesVersion           string          `json:"kubernetesVersion"`
	ControlPlaneEndpoint        string          `json:"controlPlaneEndpoint"`
	CertificatesDir             string          `json:"certificatesDir"`
	ImageRepository             string          `json:"imageRepository"`
	FeatureGates                map[string]bool `json:"featureGates"`
	ClusterName                 string          `json:"clusterName"`
	EncryptionAlgorithm         string          `json:"encryptionAlgorithm"`
	CertificateValidityPeriod   metav1.Duration `json:"certificateValidityPeriod"`
	CACertificateValidityPeriod metav1.Duration `json:"caCertificateValidityPeriod"`
}

type controlPlaneComponent struct {
	ExtraArgs    []arg           `json:"extraArgs"`
	ExtraVolumes []hostPathMount `json:"extraVolumes"`
	ExtraEnvs    []corev1.EnvVar `json:"extraEnvs"`
}

type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type hostPathMount struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
	PathType  string `json:"pathType"`
}

type imageMeta struct {
	ImageRepository string `json:"imageRepository"`
	ImageTag        string `json:"imageTag"`
}

type localEtcd struct {
	imageMeta
	DataDir        string          `json:"dataDir"`
	ExtraArgs      []arg           `json:"extraArgs"`
	ExtraEnvs      []corev1.EnvVar `json:"extraEnvs"`
	ServerCertSANs []string        `json:"serverCertSANs"`
	PeerCertSANs   []string        `json:"peerCertSANs"`
}

type externalEtcd struct {
	Endpoints     []string `json:"endpoints"`
	HTTPEndpoints []string `json:"httpEndpoints"`
	CAFile        string   `json:"caFile"`
	CertFile      string   `json:"certFile"`
	KeyFile       string   `json:"keyFile"`
}
