package site

import (
	"bytes"
	"testing"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestLoginsReachOnlyNodesThatPullAndSurviveRecovery(t *testing.T) {
	c := parse(secondWorker)
	c.Registries = []cluster.Registry{{Host: "docker.io", Username: "me", Password: "hunter2"}}
	c.Proxy.URL = "http://me:hunter2@proxy:3128"
	lost := t.TempDir() + "/site"
	must(Create(t.Context(), c, Options{Dir: lost}))
	for node, want := range map[string]int{"cp2": 2, "w2": 2, "e1": 0} {
		if got := bytes.Count(read(lost+"/kits/"+node+".kit"), []byte("hunter2")); got != want {
			t.Errorf("the kit of %s has %d passwords, not %d", node, got, want)
		}
	}
	recovered := must(Recover(t.Context(), lost+"/kits/cp2.kit", into(t.TempDir()+"/site")))
	got := must(cluster.Load(recovered.ClusterFile))
	if got.Registries[0].Password != "hunter2" || got.Proxy.URL != c.Proxy.URL {
		t.Errorf("got %+v and %+v", got.Registries, got.Proxy)
	}
}
