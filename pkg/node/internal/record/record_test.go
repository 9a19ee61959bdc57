package record

import (
	"errors"
	"fmt"
	"testing"

	"github.com/opencontainers/go-digest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
	"github.com/kubeferry/kubeferry/pkg/node/internal/turns"
)

func named(name, core string) Release { return Release{Digest: digest.Digest(name), Core: core} }

func TestStaleNodesCannotTakeTheRecordBack(t *testing.T) {
	var r Record
	for _, c := range []struct {
		offer Offer
		want  string
	}{
		{Offer{Settings: 1, Release: named("one", "1.33")}, "1 one"},
		{Offer{Settings: 2, Release: named("extras", "1.33")}, "2 extras"},
		{Offer{Settings: 1, Release: named("one", "1.33")}, "2 extras"},
		{Offer{Settings: 1, Release: named("two", "1.34")}, "2 extras"},
		{Offer{Settings: 2, Release: named("one", "1.33"), Previous: "extras"}, "2 one"},
		{Offer{Settings: 1, Release: named("two", "1.34"), Upgrade: true}, "2 two"},
		{Offer{Settings: 2, Release: named("one", "1.33"), Previous: "two"}, "2 two"},
	} {
		c.offer.Into(&r)
		expect.Equal(t, fmt.Sprintf("after %+v", c.offer), c.want, fmt.Sprint(r.Settings, " ", r.Release.Digest))
	}
}

func TestARestoredRecordIsCorrectedOnce(t *testing.T) {
	r := Record{Release: named("before", "1.33.1"), Settings: 5, Rollout: Progress{Target: "after"}}
	Offer{Release: named("after", "1.33.2"), Settings: 4, Restored: "c2"}.Into(&r)
	Offer{Release: named("before", "1.33.1"), Settings: 3, Restored: "c2"}.Into(&r)
	want := Record{Release: named("after", "1.33.2"), Superseded: []digest.Digest{"before"}, Settings: 4, Restored: "c2"}
	expect.Equal(t, "record", want, r)
	expect.Equal(t, "the first may apply objects", true, r.HasNewestConfig(4, "after"))
	expect.Equal(t, "an older kit may", false, r.HasNewestConfig(3, "after"))
	expect.Equal(t, "an older bundle may", false, r.HasNewestConfig(4, "before"))
}

func setSettings(r *Record) error {
	r.Settings = 2
	return nil
}

func TestADamagedRecordIsWrittenAnew(t *testing.T) {
	api := apiWith([]byte(`{"format": 1, "mem`))
	expect.Error(t, Amend(t.Context(), api, true, setSettings), "out of date")
	expect.Equal(t, "writes in a dry run", 0, api.writes)
	expect.Error(t, Amend(t.Context(), api, false, setSettings), "")
	expect.Equal(t, "record", Record{Format: 1, Settings: 2}, must(Read(t.Context(), api)))
}

func TestAnAPIErrorIsNotTakenForNoRecord(t *testing.T) {
	api := apiWith(sample("record.json"))
	api.err = errors.New("etcdserver: request timed out")
	err := Amend(t.Context(), api, false, setSettings)
	expect.Error(t, err, "timed out")
	expect.Equal(t, "it is unknown", true, step.ChangeOf(err).Unknown)
	expect.Equal(t, "writes", 0, api.writes)
}

func TestAnUnchangedKeyNeedsNoRoomInEtcd(t *testing.T) {
	full := &stubEtcd{keys: map[string]string{}}
	key := Trials.Key("cp1")
	expect.Error(t, key.Set(t.Context(), full, false, Trial{Generation: 1}), "")
	full.writeErr = etcd.ErrFull
	expect.Error(t, key.Set(t.Context(), full, false, Trial{Generation: 1}), "")
	expect.Error(t, key.Set(t.Context(), full, false, Trial{Generation: 2}), "NOSPACE")
}

func TestAnUpdateDoesNotOverwriteAnotherNodes(t *testing.T) {
	store := &stubEtcd{keys: map[string]string{}}
	theirs := membership.Members{}.Remove("a")
	_, err := MembersKey.Update(t.Context(), store, false, func(m membership.Members) membership.Members {
		expect.Error(t, MembersKey.Set(t.Context(), store, false, theirs), "")
		return m.Remove("b")
	})
	expect.Error(t, err, etcd.ErrConflict.Error())
	expect.Equal(t, "members", theirs, must(MembersKey.Get(t.Context(), store)))
}

func TestAKeyIsNotOneThatStartsWithItsName(t *testing.T) {
	store := &stubEtcd{keys: map[string]string{}}
	expect.Error(t, Trials.Key("cp10").Set(t.Context(), store, false, Trial{Generation: 1}), "")
	expect.Equal(t, "trial", Trial{}, must(Trials.Key("cp1").Get(t.Context(), store)))
}

func nodeWith(name, report string) corev1.Node {
	annotations := map[string]string{"kubeferry.io/report": report}
	return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
}

func TestAForeignNodeIsNoParticipant(t *testing.T) {
	report := string(sample("report.json"))
	api := &stubAPI{nodes: []corev1.Node{
		nodeWith("cp1", ""), nodeWith("w1", ""), nodeWith("added-later", report), nodeWith("foreign", ""),
	}}
	store := &stubEtcd{keys: map[string]string{
		"/kubeferry/reports/cp1":       report,
		"/kubeferry/reports/(workers)": report,
	}}
	got := must(ReadReports(t.Context(), controlPlane(api, store)))
	want := []turns.Node{
		{Name: "cp1", Etcd: true, ControlPlane: true, Report: sampleReport},
		{Name: "w1", Worker: true},
		{Name: "added-later", Worker: true, Report: sampleReport},
	}
	expect.Equal(t, "participants", want, got.Nodes)
	expect.Equal(t, "relayed", sampleReport, got.Relayed)
}

// afterStoring returns cp1 in a cluster whose members were changed without its knowledge.
func afterStoring(change func(membership.Members) membership.Members) (*session.Session, *stubEtcd) {
	store := &stubEtcd{keys: map[string]string{}}
	s := controlPlane(apiWith(nil), store)
	store.keys[string(MembersKey)] = encode(change(membership.Of(s.Own.Kit)))
	return s, store
}

func withoutSelf(m membership.Members) membership.Members { return m.Remove("cp1") }

func TestARemovedServerIsRefused(t *testing.T) {
	s, store := afterStoring(withoutSelf)
	s.State.Installed = true
	expect.Error(t, Admit(t.Context(), s, store), "this node was removed")
	expect.Equal(t, "it is listed", false, must(MembersKey.Get(t.Context(), store)).Lists("cp1"))
}

func TestAFreshInstallEndsARemoval(t *testing.T) {
	s, store := afterStoring(withoutSelf)
	expect.Error(t, Admit(t.Context(), s, store), "")
	expect.Equal(t, "it is listed", true, must(MembersKey.Get(t.Context(), store)).Lists("cp1"))
}

func TestAServerThatLeftTheClusterFileCannotComeBack(t *testing.T) {
	s, store := afterStoring(func(m membership.Members) membership.Members {
		return membership.Members{Generation: m.Generation + 1, Servers: []cluster.Node{{Name: "cp2"}}}
	})
	expect.Error(t, Admit(t.Context(), s, store), "cp1 is not in the cluster's newer cluster file")
}

func TestNoServerIsAdmittedUnasked(t *testing.T) {
	s, store := afterStoring(withoutSelf)
	store.readErr = etcd.ErrNoQuorum
	expect.Error(t, Admit(t.Context(), s, store), "no quorum")
}

func TestTheFirstControlPlaneMakesTheObjectsEvenIfEtcdHasANewerKit(t *testing.T) {
	var r Record
	r.Members.Generation = 2
	Offer{Release: Release{Digest: "sha256:1"}, Settings: 1}.Into(&r)
	expect.Equal(t, "may change the objects", true, r.HasNewestConfig(1, "sha256:1"))
}
