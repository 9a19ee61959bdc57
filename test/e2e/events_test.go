//go:build e2e

package e2e

import (
	"strings"

	"github.com/kubeferry/kubeferry/test/rig"
)

const (
	// eventsTools are shell functions: `store PORT` is etcdctl, and `own` is kubectl with this node's API server.
	eventsTools = `pki=/etc/kubernetes/pki/etcd
store() { port=$1; shift; etcdctl --endpoints "https://127.0.0.1:$port" \
  --cacert $pki/ca.crt --cert $pki/peer.crt --key $pki/peer.key "$@"; }
own() { kubectl --server https://127.0.0.1:6443 --request-timeout 10s "$@"; }
`
	// writeEvent leaves the name of a new event in $name.
	writeEvent = eventsTools + `name=$(echo '{"apiVersion": "v1", "kind": "Event",
  "involvedObject": {"namespace": "default"}, "metadata": {"generateName": "apart-", "namespace": "default"}}' |
  own create -f - -o 'jsonpath={.metadata.name}')
`
	eventsToken = "cat /var/lib/kubeferry/events-token"
)

// eventsWork writes and reads an event through every API server, and compares the two clusters' versions.
// After a rebuild, an API server refuses events for up to a minute.
func eventsWork(w *world) {
	for _, host := range planes {
		w.until(host, writeEvent+`own -n default get events.v1.events.k8s.io "$name"
store 2382 get "/registry/events/default/$name" --keys-only | grep "$name"`)
		w.until(host, eventsTools+`version() { store "$1" endpoint status -w fields | grep '^"Version"'; }
main=$(version 2379); events=$(version 2382); echo "$main, $events"; test "$main" = "$events"`)
	}
}

func eventsAreStoredApart(w *world) {
	eventsWork(w)
	w.sh("cp1", writeEvent+`found=$(store 2379 get "/registry/events/default/$name" --keys-only); test -z "$found"`)
	w.sh("cp1", `test "$(grep -c exclude=etcd-override-0 /etc/kubernetes/manifests/kube-apiserver.yaml)" = 3`)

	w.Log("the API serves while the events cluster is down")
	w.all("systemctl stop etcd-events", planes...)
	w.sh("w1", "nodeinstall status")
	w.sh("cp1", eventsTools+`own get --raw '/livez?exclude=etcd-override-0'
kubectl create configmap without-events; kubectl delete configmap without-events`)
	w.refuses("cp1", "nodeinstall status", "its member on cp2 does not serve")
	w.all("systemctl start etcd-events", planes...)
	eventsWork(w)
	w.healthy()
}

func eventsSurviveLostData(w *world) {
	const apiServer = "crictl ps --quiet --name kube-apiserver"
	running := w.sh("cp1", apiServer)
	old := strings.TrimSpace(w.sh("cp1", eventsToken))
	w.sh("cp2", "rm -rf /var/lib/etcd/events")
	for _, host := range planes {
		w.until(host, eventsToken+" | grep -vx "+old)
	}
	// Without this key, an API server crashes at its next compaction.
	w.until("cp2", eventsTools+"store 2382 get compact_rev_key --keys-only | grep compact_rev_key")
	eventsWork(w)
	w.says("cp1", apiServer, running)
	w.healthy()
}

func eventsSurviveAReplacedMember(w *world) {
	const members = eventsTools + `test "$(store 2382 member list | grep -c started)" = `
	w.sh("cp1", "nodeinstall remove cp3 --yes")
	w.until("cp1", members+"2")
	w.until("cp3", "not systemctl is-active etcd-events")
	w.sh("cp3", reset+"; test ! -e /var/lib/etcd/events; "+rig.Up)
	w.until("cp1", members+"3")
	eventsWork(w)
	w.healthy()
}
