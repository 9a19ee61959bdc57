package component

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func TestTheEventsMemberTakesNoneOfTheMainMembersFoldersOrPorts(t *testing.T) {
	n := sampleNode(cluster.Etcd)
	n.Cluster.Etcd.ExtraArgs = cluster.Args{
		"wal-dir": "/mnt/log", "listen-metrics-urls": "http://0.0.0.0:2381",
		"election-timeout": "5000", "trusted-ca-file": "/etc/site/ca.pem",
	}
	args := eventsArgs(n)
	expect.Equal(t, "flags", []string{"", "http://127.0.0.1:2384", "5000", "/etc/site/ca.pem"},
		[]string{args["wal-dir"], args["listen-metrics-urls"], args["election-timeout"], args["trusted-ca-file"]})
}

func TestTheEventsPortsStayOpenWhileTheMemberIsNeeded(t *testing.T) {
	n := sampleNode(cluster.Etcd)
	n.Events.Member = true
	expect.Equal(t, "ports", []string{"2382-2383/tcp"}, All(n).Named(EventsName).Opens)
}
