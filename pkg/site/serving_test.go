package site

import (
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

func TestOnlyANewerKitOfTheSameSiteProvesAnAddress(t *testing.T) {
	dir := newSite(t)
	older := kitOf(dir, "cp1")
	must(Create(t.Context(), parse(secondWorker), Options{Dir: dir}))
	added := kitOf(dir, "w2")
	seed := added.Pair(kit.KubeletServer).Cert
	expect.Equal(t, "its own", "10.0.0.5", older.NewerAddress("w2", seed))
	expect.Equal(t, "another node's", "", older.NewerAddress("w1", seed))
	expect.Equal(t, "one that is not newer", "", kitOf(dir, "cp1").NewerAddress("w2", seed))
	expect.Equal(t, "a client certificate", "", older.NewerAddress("w2", added.Pair(kit.Kubelet).Cert))
	renewed := must(older.Authority(kit.KubernetesCA).Issue(kit.ServingRequest(added.Node), time.Hour))
	expect.Equal(t, "a renewed one", "", older.NewerAddress("w2", renewed.Cert))
	expect.Equal(t, "another site's", "", kitOf(newSite(t), "cp1").NewerAddress("w2", seed))
}
