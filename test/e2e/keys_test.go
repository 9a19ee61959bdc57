//go:build e2e

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"

	"github.com/kubeferry/kubeferry/test/lab"
)

const (
	servingPair = "/var/lib/kubelet/pki/kubelet-server-current.pem"
	asKubelet   = "./kubectl --kubeconfig /etc/kubernetes/kubelet.conf "
	// defineAs has `as FILE ADDRESS` sign in at one API server with the token in a file, which is never printed.
	defineAs = `as() { ./kubectl --kubeconfig /dev/null --server "https://$2:6443" ` +
		`--certificate-authority /etc/kubernetes/pki/ca.crt --token "$(cat "$1")" auth whoami; }; `
)

// kubeletsAreVerified needs the profile, under which the API server checks every kubelet's certificate.
func kubeletsAreVerified(w *world) {
	w.sh("cp1", "grep -q kubelet-certificate-authority /etc/kubernetes/manifests/kube-apiserver.yaml")
	for _, name := range w.names(nil) {
		w.says("cp1", "kubectl get --raw /api/v1/nodes/"+name+"/proxy/healthz", "ok")
	}
	w.carryKubectl()
	w.refuses("w1", "./kubectl --kubeconfig /dev/null --server https://10.77.0.11:6443 "+
		"--certificate-authority /etc/kubernetes/pki/ca.crt --client-certificate "+servingPair+
		" --client-key "+servingPair+" get --raw /api/v1/nodes/w1", "logged in")

	w.Log("a request for another node's address waits, while the kubelet's own later one is approved")
	w.must(w.Write("other-address.yaml", w.servingRequest("w1", w.lab.Host("w2").Address)))
	w.sh("w1", asKubelet+"create --validate=false -f other-address.yaml")
	w.sh("w1", "rm "+servingPair+"; systemctl restart kubelet")
	w.until("w1", "readlink "+servingPair+" | grep kubelet-server-2")
	w.until("cp1", "kubectl get --raw /api/v1/nodes/w1/proxy/healthz")
	w.until("cp1", `journalctl -u kubeferry-agent | grep 'not approving the certificate request "other-address"'`)
	w.says("cp1", "kubectl get csr other-address; kubectl delete csr other-address", "Pending")
	w.says("w1", "nodeinstall certs check", "kubelet-server")
	w.until("w1", "nodeinstall status")
}

func (w *world) servingRequest(node, address string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.must(err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:     pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
		DNSNames:    []string{node},
		IPAddresses: []net.IP{net.ParseIP(address)},
	}, key)
	w.must(err)
	return fmt.Sprintf(`apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: other-address}
spec: {signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth], request: %s}
`, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})))
}

const tokenHolders = `apiVersion: v1
kind: ServiceAccount
metadata: {name: holder}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: holder, annotations: {kubernetes.io/service-account.name: holder}}
---
apiVersion: v1
kind: Pod
metadata: {name: holder}
spec:
  nodeName: w1
  serviceAccountName: holder
  containers: [{name: workload, image: "%s", args: [serve]}]
`

// wantSecretsUnder looks at what etcd holds, of which it prints nothing.
func (w *world) wantSecretsUnder(key string) {
	w.Helper()
	w.sh("cp1", `etcdctl get --prefix /registry/secrets/ >/root/stored
grep -aq 'k8s:enc:[a-z]*:v1:`+key+`' /root/stored; not grep -aq 'k8s:enc:[a-z]*:v1:site:' /root/stored`)
}

// keysAreRotated gives only the control planes a command. It needs a site whose keys were never rotated.
func keysAreRotated(w *world) {
	const saveLongLived = "kubectl get secret holder -o jsonpath='{.data.token}' | base64 -d >/root/long.token; "
	w.carryKubectl()
	w.must(w.Write("holders.yaml", fmt.Sprintf(tokenHolders, lab.WorkloadImage)))
	w.sh("cp1", "kubectl create -f holders.yaml; kubectl wait --for condition=Ready pod/holder --timeout 3m")
	w.sh("cp1", "kubectl create secret generic rotated --from-literal=k=readable")
	w.sh("cp1", defineAs+"kubectl create token holder --duration 2h >/root/old.token; as /root/old.token 10.77.0.11")
	uid := w.sh("cp1", "kubectl get pod holder -o jsonpath='{.metadata.uid}'")
	podToken := "/var/lib/kubelet/pods/" + uid + "/volumes/kubernetes.io~projected/*/token"

	advance := w.doc("nodeinstall certs rotate-keys --site site --stage 1")
	take := w.doc("sudo nodeinstall certs rotate-keys --kit site/kits")
	w.desk(advance)
	w.desk("cp -r site keys-ahead; nodeinstall certs rotate-keys --site keys-ahead --stage 2")
	w.all(take, "cp1", "cp2")
	w.refuses("cp1", "nodeinstall certs rotate-keys --kit keys-ahead/kits", "cp3 did not finish the previous stage")
	w.all(take, "cp3")
	w.desk("rm -r keys-ahead; nodeinstall certs rotate-keys --site site --stage 2")
	w.all(take, planes...)
	w.wantSecretsUnder("key-1-")
	w.sh("cp1", defineAs+"as /root/old.token 10.77.0.12")
	w.desk("nodeinstall certs rotate-keys --site site --stage 3")
	w.all(take, planes...)

	w.says("cp1", "kubectl get secret rotated -o jsonpath='{.data.k}' | base64 -d", "readable")
	for _, host := range planes {
		address := w.lab.Host(host).Address
		w.refuses("cp1", defineAs+"as /root/old.token "+address, "Unauthorized")
		w.says("cp1", defineAs+saveLongLived+"as /root/long.token "+address, "system:serviceaccount:default:holder")
		w.says("w1", defineAs+"as "+podToken+" "+address, "system:serviceaccount:default:holder")
	}
	// Kubernetes deletes the token's secret with its account, and may do so first.
	w.sh("cp1", "kubectl delete -f holders.yaml --wait=false --ignore-not-found; kubectl delete secret rotated")
	w.healthy()
}

// backUpBeforeKeyRotation and restoreAfterKeyRotation go around keysAreRotated.
func backUpBeforeKeyRotation(w *world) {
	w.carryKubectl()
	w.sh("cp1", "kubectl create secret generic backed-up --from-literal=k=from-before")
	w.sh("cp1", "kubectl create serviceaccount early")
	w.sh("cp1", defineAs+"kubectl create token early --duration 2h >/root/early.token; as /root/early.token 10.77.0.11")
	w.sh("cp1", "nodeinstall etcd backup -o /root/old-keys.backup; kubectl delete secret backed-up")
	w.must(w.fetch("cp1", "/root/old-keys.backup", "old-keys.backup"))
}

func restoreAfterKeyRotation(w *world) {
	w.all("nodeinstall etcd restore old-keys.backup --yes", planes...)
	w.says("cp2", "kubectl get secret backed-up -o jsonpath='{.data.k}' | base64 -d", "from-before")
	w.wantSecretsUnder("key-1-")
	for _, host := range planes {
		w.refuses("cp1", defineAs+"as /root/early.token "+w.lab.Host(host).Address, "Unauthorized")
	}
	w.sh("cp1", "kubectl delete secret/backed-up serviceaccount/early")
	// The kubelets restart once more, which must not fall into the next part.
	w.until("cp1", "kubectl get nodes -o yaml >/root/nodes; not grep -q restart-due /root/nodes")
	w.healthy()
}

func identitiesAreNamed(w *world) {
	w.sh("cp1", "cd /root; "+
		w.doc("sudo nodeinstall kubeconfig --user dev1 --group developers --validity 8h -o dev1.kubeconfig"))
	const asUser = "kubectl --kubeconfig /root/dev1.kubeconfig "
	w.says("cp1", asUser+"auth whoami", "dev1", "developers")
	w.says("cp1", asUser+"config view --minify -o jsonpath='{.clusters[0].cluster.server}'", "10.77.0.100:6443")
	w.refuses("cp1", asUser+"get pods", "Forbidden")
	w.sh("cp1", "kubectl create rolebinding developers --clusterrole view --group developers")
	w.until("cp1", asUser+"get pods")
	w.sh("cp1", "kubectl delete rolebinding developers")
	w.refuses("cp1", "nodeinstall kubeconfig --user dev2 --group system:masters", "could never be taken back")

	const bare = `env -i HOME=/root PATH="$PATH" `
	w.says("cp2", bare+"kubectl get nodes", "w1")
	w.says("cp2", bare+"etcdctl member list", "cp1", "cp3")
	w.sh("cp2", bare+"etcdctl endpoint health --cluster")
	w.says("cp2", "cd /etc/kubernetes/pki/etcd; ETCDCTL_CACERT=ca.crt etcdctl --endpoints https://10.77.0.13:2379 "+
		"--cert peer.crt --key peer.key endpoint status", "10.77.0.13")
}
