package node

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/node/backup"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/site"
)

const formats = "../../testdata/formats/"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestStoredFormatsOpen(t *testing.T) {
	c := must(site.Cluster(site.Options{Dir: formats + "site-v1"}))
	if file := must(cluster.Load(formats + "site-v1/cluster.yaml")); len(c.Nodes) != 2 || file.Name != c.Name {
		t.Errorf("the site has %+v", c)
	}
	k := must(kit.Load(formats+"site-v1/kits/cp1.kit", seal.Keys{}))
	sealed := must(kit.Load(formats+"site-v1/w1-encrypted.kit", seal.Keys{Passphrase: func() (string, error) { return "sample", nil }}))
	if k.Node.Address != "10.0.0.1" || len(k.Files[kit.TokenKey]) == 0 || sealed.Site.ID != k.Site.ID {
		t.Errorf("the kits are of %+v and %+v", k.Site, sealed.Site)
	}
	if s := must(readState(formats + "node-v1/state.json")); !s.Installed || s.Node == "" || len(s.Pods) != 3 || len(s.Report.Done) == 0 {
		t.Errorf("the state is %+v", s)
	}
	if l := must(ledger.Open(formats + "node-v1")); !l.Knows("/usr/local/bin/kubelet") || len(l.Trees()) == 0 || len(l.Group(unitsGroup)) == 0 {
		t.Error("the ledger lacks paths")
	}
	h, packed, err := backup.Read(t.Context(), bytes.NewReader(must(os.ReadFile(formats+"node-v1/etcd.backup"))), io.Discard)
	if err != nil || h.Site != must(kit.Read(bytes.NewReader(packed))).Site.ID {
		t.Errorf("the backup is %+v: %v", h, err)
	}
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	dir := t.TempDir()
	newer := func(from, to string) string {
		data := bytes.Replace(must(os.ReadFile(formats+from)), []byte(`"format": 1`), []byte(`"format": 2`), 1)
		must(0, os.WriteFile(dir+"/"+to, data, 0o600))
		return dir + "/" + to
	}
	newer("node-v1/ledger.json", "ledger.json")
	newer("site-v1/authorities.tar", "authorities.tar")
	errs := map[string]error{}
	_, errs["state"] = readState(newer("node-v1/state.json", "state.json"))
	_, errs["kit"] = kit.Load(newer("site-v1/kits/w1.kit", "w1.kit"), seal.Keys{})
	_, errs["ledger"] = ledger.Open(dir)
	_, errs["site"] = site.Cluster(site.Options{Dir: dir})
	for name, err := range errs {
		if !strings.Contains(fmt.Sprint(err), name+" format 2 needs a newer nodeinstall") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCheckKit(t *testing.T) {
	load := func() *kit.Kit { return must(kit.Load(formats+"site-v1/kits/cp1.kit", seal.Keys{})) }
	for want, edit := range map[string]func(*kit.Kit){
		"<nil>":                          func(k *kit.Kit) { k.Node.Roles, k.Cluster.DNS.Upstreams = cluster.Roles(), []string{"10.0.0.53"} },
		"another cluster's":              func(k *kit.Kit) { k.Site.ID = "other" },
		"already has generation":         func(k *kit.Kit) { k.Site.Generation-- },
		"network.pods cannot change":     func(k *kit.Kit) { k.Cluster.Network.Pods = "10.8.0.0/16" },
		"the node's roles cannot change": func(k *kit.Kit) { k.Node.Roles = []cluster.Role{cluster.Worker} },
	} {
		k := load()
		if edit(k); !strings.Contains(fmt.Sprint(checkKit(load(), k)), want) {
			t.Errorf("got %v, want %q", checkKit(load(), k), want)
		}
	}
}

func TestChooseLeaf(t *testing.T) {
	ca := must(pki.NewAuthority("ca"))
	leaf := kit.Leaf{Name: "leaf", Authority: "ca", Request: pki.Request{Name: "n"}}
	pairs := map[string]pki.Pair{"none": {}}
	for name, life := range map[string]time.Duration{"expired": -time.Hour, "old": time.Hour, "fresh": 2 * time.Hour} {
		pairs[name] = must(ca.Issue(leaf.Request, life))
	}
	for _, c := range []struct {
		installed, offered string
		canSign, renew     bool
		want               string
	}{
		{"old", "fresh", true, false, "old"},
		{"none", "fresh", true, false, "fresh"},
		{"expired", "expired", true, false, "issued"},
		{"old", "fresh", true, true, "issued"},
		{"old", "fresh", false, true, "fresh"},
		{"fresh", "old", false, true, "fresh"},
		{"expired", "expired", false, false, "none"},
	} {
		k := &kit.Kit{Cluster: &cluster.Cluster{Certificates: cluster.Certificates{Validity: "1h"}}, Files: map[string][]byte{
			"ca.crt": ca.Cert, "leaf.crt": pairs[c.offered].Cert, "leaf.key": pairs[c.offered].Key,
		}}
		if c.canSign {
			k.Files["ca.key"] = ca.Key
		}
		p, _, err := chooseLeaf(k, leaf, pairs[c.installed], c.renew)
		got := "issued"
		for name, known := range pairs {
			if bytes.Equal(known.Cert, p.Cert) {
				got = name
			}
		}
		if got != c.want || (err != nil) != (got == "none") {
			t.Errorf("%+v: got %s and %v", c, got, err)
		}
	}
}

func TestStaleNodesCannotTakeTheRecordBack(t *testing.T) {
	a, b := cluster.Node{Name: "a"}, cluster.Node{Name: "b"}
	release := func(name, core string) running { return running{Digest: digest.Digest(name), Core: core} }
	first, second := members{Generation: 1, Servers: []cluster.Node{a}}, members{Generation: 2, Servers: []cluster.Node{a, b}}
	var r record
	for _, c := range []struct {
		offer offer
		want  string
	}{
		{offer{self: a, members: first, release: release("one", "1.33")}, "1 one"},
		{offer{self: b, members: second, release: release("extras", "1.33")}, "2 extras"},
		{offer{self: a, members: first, release: release("one", "1.33")}, "2 extras"},
		{offer{self: a, members: first, release: release("two", "1.34")}, "2 extras"},
		{offer{self: b, members: second, release: release("one", "1.33"), previous: "extras"}, "2 one"},
		{offer{self: a, members: first, release: release("two", "1.34"), upgrade: true}, "2 two"},
	} {
		if err := c.offer.into(&r); err != nil || fmt.Sprint(r.Members.Generation, " ", r.Release.Digest) != c.want {
			t.Fatalf("after %+v: got %+v and %v, want %s", c.offer, r, err, c.want)
		}
	}
	if err := (offer{self: cluster.Node{Name: "dropped"}, members: first}).into(&r); err == nil {
		t.Error("a node that left the cluster file came back")
	}
}

func TestMarksLeaveOthersAlone(t *testing.T) {
	var node corev1.Node
	node.Annotations = map[string]string{marksAnnotation: `{"generation":2,"labels":{"old":"x"},"taints":["old:NoSchedule"]}`}
	node.Spec.Taints = []corev1.Taint{{Key: "old", Effect: "NoSchedule"}, {Key: "theirs", Effect: "NoExecute"}}
	want := marks{3, map[string]string{"new": "y"}, []string{"new=y:NoSchedule"}}
	p, needed := want.patch(node)
	if removed, named := p.Metadata.Labels["old"]; !needed || !named || removed != nil || *p.Metadata.Labels["new"] != "y" ||
		len(*p.Spec.Taints) != 2 || (*p.Spec.Taints)[0].Key != "theirs" {
		t.Errorf("got %+v", p)
	}
	want.Generation = 1
	if _, needed := want.patch(node); needed {
		t.Error("an older kit changed the marks")
	}
}

func TestPruneKeepsOtherFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"etcd-cp-20260101T000000.000Z", "etcd-cp-20260102T000000.000Z", "etcd-cp-1-20250101T000000.000Z", "before-upgrade-cp-20250101T000000.000Z"} {
		must(0, os.WriteFile(dir+"/"+name+backupSuffix, nil, 0o600))
	}
	must(0, pruneBackups(dir, "etcd-cp-", 1))
	if left := fmt.Sprint(must(os.ReadDir(dir))); strings.Count(left, backupSuffix) != 3 || strings.Contains(left, "20260101") {
		t.Error(left)
	}
}
