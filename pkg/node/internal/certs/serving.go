package certs

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/desired"
)

// standIn names a self-signed serving certificate. As that is not the node's
// name, the kubelet asks for another at once, and serves this one until it has that.
const standIn = "kubeferry stand-in"

func isKubelets(leaf kit.Leaf) bool {
	return leaf.Name == kit.Kubelet || leaf.Name == kit.KubeletServer
}

// chooseServing is chooseLeaf for the kubelet's serving certificate. A worker whose kit has none, or an
// expired one, is no failure: the kubelet needs only its client certificate to ask for one.
func chooseServing(k *kit.Kit, leaf kit.Leaf, installed pki.Pair, renew bool) (p pki.Pair, kept bool, err error) {
	p, kept, err = chooseLeaf(k, leaf, installed, renew)
	if err == nil || len(k.Authority(leaf.Authority).Key) > 0 {
		return p, kept, err
	}
	asksByItself := expired(installed.Cert) || First(installed.Cert).Subject.CommonName == standIn
	if asksByItself && installed.Matches() {
		return installed, true, nil
	}
	p, err = pki.SelfSigned(pki.Request{Name: standIn, Hosts: leaf.Request.Hosts, ServerOnly: true})
	return p, false, err
}

// AwaitsApproval reports whether the kubelet has no current serving certificate from the CA, and so is asking for one.
func AwaitsApproval(files disk.FS, n desired.Node) bool {
	if !n.Kubernetes() || !n.RenewsServingCertificate() {
		return false
	}
	installed := Installed(files, n, kit.KubeletServer).Cert
	return expired(installed) || First(installed).Subject.CommonName == standIn
}

// ServingExpired reports whether that certificate has expired, so that no pod's logs can be read from the node.
func ServingExpired(files disk.FS, n desired.Node) bool {
	return AwaitsApproval(files, n) && expired(Installed(files, n, kit.KubeletServer).Cert)
}

// CheckServingRequest says why a request is not that of a node's kubelet for its own name and address.
func CheckServingRequest(spec certificatesv1.CertificateSigningRequestSpec, n cluster.Node) error {
	own := kit.ServingRequest(n)
	if spec.Username != own.Name || !slices.Contains(spec.Groups, own.Groups[0]) {
		return fmt.Errorf("it does not come from the kubelet of %s", n.Name)
	}
	for _, usage := range spec.Usages {
		if !slices.Contains(servingUsages, usage) {
			return fmt.Errorf("it asks for the usage %q", usage)
		}
	}
	// With no usage named, a certificate would be good for all.
	if !slices.Contains(spec.Usages, certificatesv1.UsageServerAuth) {
		return errors.New("it is not for a server")
	}
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return errors.New("it holds no PEM block")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	return checkNames(request, own)
}

var servingUsages = []certificatesv1.KeyUsage{
	certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageServerAuth,
}

func checkNames(request *x509.CertificateRequest, own pki.Request) error {
	// The subject is copied whole, and any more in it could pass for a kit's certificate.
	subject := request.Subject
	if subject.CommonName != own.Name || !slices.Equal(subject.Organization, own.Groups) || len(subject.Names) != 2 {
		return fmt.Errorf("its subject is %.200q", subject.String())
	}
	if len(request.EmailAddresses)+len(request.URIs) > 0 {
		return errors.New("it asks for an email address or a URI")
	}
	hosts := slices.Clone(request.DNSNames)
	for _, ip := range request.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	for _, host := range hosts {
		if !slices.Contains(own.Hosts, host) {
			return fmt.Errorf("it asks for %.100q, and cluster.yaml gives the node only %q", host, own.Hosts)
		}
	}
	return nil
}
