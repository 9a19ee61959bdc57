package audit

import (
	"crypto/x509"
	"slices"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// etcdDataFolder is by default named after the member, in the folder that etcd was started in.
func etcdDataFolder(p *process) (value, error) {
	name, err := flagOr("name", "default")(p)
	if err != nil {
		return value{}, err
	}
	return flagOr("data-dir", name.text+".etcd")(p)
}

// etcdAuthority compares the CAs that etcd trusts with that of Kubernetes.
func etcdAuthority(o *observation, p *process) []finding {
	const kubernetesCA = config.PKI + "ca.crt"
	file, err := flag("trusted-ca-file")(p)
	if err != nil {
		return []finding{unknown(err)}
	}
	theirs, err := o.disk.certificates(kubernetesCA)
	if err != nil || file.text == "" { // A node that runs only etcd may not have it.
		return []finding{passed(file.evidence)}
	}
	own, err := p.view.certificates(file.text)
	if err != nil {
		return []finding{unknown(err)}
	}
	isShared := func(c *x509.Certificate) bool {
		return slices.ContainsFunc(theirs, func(other *x509.Certificate) bool {
			return slices.Equal(c.RawSubjectPublicKeyInfo, other.RawSubjectPublicKeyInfo)
		})
	}
	if slices.ContainsFunc(own, isShared) {
		return []finding{{verdict: Fail, evidence: file.evidence + ", which shares a CA with " + kubernetesCA}}
	}
	return []finding{passed(file.evidence + ", which shares no CA with " + kubernetesCA)}
}

func (v view) certificates(file string) ([]*x509.Certificate, error) {
	data, err := v.read(file)
	if err != nil {
		return nil, err
	}
	certificates, err := pki.ParseCerts(data)
	if err != nil {
		return nil, malformed(file)
	}
	return certificates, nil
}
