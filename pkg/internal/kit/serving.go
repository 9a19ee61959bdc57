package kit

import (
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// generationUnit starts a remark that only the serving certificate in a kit has. No renewed one does.
const generationUnit = "kubeferry generation "

// ServingRequest is the certificate that a node's kubelet serves.
func ServingRequest(n cluster.Node) pki.Request {
	return pki.Request{
		Name:       "system:node:" + n.Name,
		Groups:     []string{"system:nodes"},
		Hosts:      []string{n.Name, n.Address},
		ServerOnly: true,
	}
}

// NewerAddress returns a node's address by a newer cluster file than this kit's, or "". seed must be the serving
// certificate from that node's kit. It counts as the CA's word on what the file said, so it may have expired.
func (k *Kit) NewerAddress(node string, seed []byte) string {
	chain, err := pki.ParseCerts(seed)
	if err != nil {
		return ""
	}
	cert := chain[0]
	units := cert.Subject.OrganizationalUnit
	if cert.Subject.CommonName != "system:node:"+node || len(cert.IPAddresses) != 1 || len(units) != 1 {
		return ""
	}
	number, isSeed := strings.CutPrefix(units[0], generationUnit)
	generation, _ := strconv.Atoi(number) // With no number, it is not newer.
	if !isSeed || generation <= k.Site.Generation || !k.Authority(KubernetesCA).Signed(cert) {
		return ""
	}
	return cert.IPAddresses[0].String()
}
