package etcdops

import (
	"context"
	"slices"
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/etcd"
)

// stubEtcd has members 1 and 2, each with a quota of 100 bytes.
type stubEtcd struct {
	etcd.Client
	size   int64
	alarms []etcd.Alarm
}

func (e *stubEtcd) Cluster(context.Context) (etcd.Cluster, error) {
	return etcd.Cluster{Members: []etcd.Member{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}}}, nil
}

func (e *stubEtcd) Status(context.Context, string) (etcd.Status, error) {
	return etcd.Status{Size: e.size}, nil
}

func (e *stubEtcd) Quota(context.Context, string) (int64, error) { return 100, nil }

func (e *stubEtcd) Alarms(context.Context) ([]etcd.Alarm, error) { return slices.Clone(e.alarms), nil }

func (e *stubEtcd) Disarm(_ context.Context, alarm etcd.Alarm) error {
	e.alarms = slices.DeleteFunc(e.alarms, func(a etcd.Alarm) bool { return a == alarm })
	return nil
}

func TestAnAlarmIsClearedOnlyOnceItsCauseIsGone(t *testing.T) {
	for name, c := range map[string]struct {
		alarm etcd.Alarm
		size  int64
		want  string
	}{
		"there is room":       {etcd.Alarm{Member: 1, Kind: etcd.NoSpace}, 50, ""},
		"it is still full":    {etcd.Alarm{Member: 1, Kind: etcd.NoSpace}, 99, "nodeinstall etcd defrag"},
		"a corrupt member":    {etcd.Alarm{Member: 2, Kind: etcd.Corrupt}, 50, "alarm CORRUPT"},
		"an unknown member":   {etcd.Alarm{Kind: etcd.Corrupt}, 50, "alarm CORRUPT"},
		"the member has left": {etcd.Alarm{Member: 9, Kind: etcd.Corrupt}, 50, ""},
	} {
		t.Run(name, func(t *testing.T) {
			e := &stubEtcd{size: c.size, alarms: []etcd.Alarm{c.alarm}}
			expect.Error(t, clearAlarms(t.Context(), e, false), c.want)
			expect.Equal(t, "cleared", c.want == "", len(e.alarms) == 0)
		})
	}
}
