package metrics

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/etcdops"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

var (
	nodeInfo   = gauge{"node_info", "The node's name, and the versions of its parts."}
	generation = gauge{"kit_generation", "The generation of the node's kit."}
	rotation   = gauge{"ca_rotation_stage", "The stage of a CA rotation that has not ended, or 0."}
	collected  = gauge{"collected_timestamp_seconds", "When all but the results of status were last read."}
	expiry     = gauge{"certificate_expiry_timestamp_seconds", "When a certificate expires, or 0 if it is unreadable."}

	lastBackup     = gauge{"backup_last_timestamp_seconds", "When the member's newest backup was taken, or 0."}
	backupInterval = gauge{"backup_interval_seconds", "The time between scheduled backups, or 0 if there are none."}

	etcdHealthy = gauge{"etcd_healthy", "Whether the node's etcd member serves with a quorum."}
	etcdLeader  = gauge{"etcd_leader", "Whether the member is the leader."}
	etcdSize    = gauge{"etcd_size_bytes", "The size of the member's database, which counts against the quota."}
	etcdInUse   = gauge{"etcd_in_use_bytes", "The size that a defragmentation would leave."}
	etcdQuota   = gauge{"etcd_quota_bytes", "The size at which etcd refuses writes."}
	etcdAlarm   = gauge{"etcd_alarm", "Whether any member has raised an alarm."}
)

var schedules = map[string]time.Duration{"hourly": time.Hour, "daily": 24 * time.Hour, "weekly": 7 * 24 * time.Hour}

// etcdTimeout bounds all the questions to the member.
const etcdTimeout = 8 * time.Second

func (p *page) addVersions(ctx context.Context, s *session.Session) {
	_ = s.Bundles.Load(ctx, s.State.InUse()...) // `status` reports a damaged one, and its versions stay empty.
	n := s.Node()
	etcdVersion := ""
	if n.Has(cluster.Etcd) {
		etcdVersion = n.EtcdVersion
	}
	p.add(nodeInfo, 1,
		label{"cluster_name", n.Cluster.Name},
		label{"node", n.Name},
		label{"bundle", n.Base.Name},
		label{"kubeferry", n.Base.Kubeferry},
		label{"kubernetes", n.Base.Kubernetes},
		label{"etcd", etcdVersion})
	p.add(generation, int64(s.Kit.Site.Generation))
	p.add(rotation, int64(s.Kit.Site.Stage()))
}

func (p *page) addCertificates(list []Certificate) {
	for _, c := range list {
		p.addTime(expiry, c.Expires, label{"name", c.Name}, label{"ca", strconv.FormatBool(c.CA)})
	}
}

func (p *page) addBackups(s *session.Session) {
	p.addTime(lastBackup, etcdops.LastBackup(s))
	p.add(backupInterval, int64(schedules[s.Kit.Cluster.Etcd.Backups.Schedule].Seconds()))
}

// addEtcd asks only the node's own member. What that does not tell is left out.
func (p *page) addEtcd(ctx context.Context, s *session.Session) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	address := s.Kit.Node.Address
	c, err := s.Clients.EtcdAt(address)
	if err != nil {
		p.addFlag(etcdHealthy, false)
		return
	}
	defer c.Close()
	_, err = c.Cluster(ctx)
	healthy := err == nil
	p.addFlag(etcdHealthy, healthy)
	if status, err := c.Status(ctx, address); err == nil {
		p.addFlag(etcdLeader, status.Leader)
		p.add(etcdSize, status.Size)
		p.add(etcdInUse, status.InUse)
	}
	if quota, err := c.Quota(ctx, address); err == nil {
		p.add(etcdQuota, quota)
	}
	if healthy {
		p.addAlarms(ctx, c)
	}
}

func (p *page) addAlarms(ctx context.Context, c etcd.Client) {
	alarms, err := c.Alarms(ctx)
	if err != nil {
		return
	}
	for _, kind := range []string{etcd.NoSpace, etcd.Corrupt} {
		raised := slices.ContainsFunc(alarms, func(a etcd.Alarm) bool { return a.Kind == kind })
		p.addFlag(etcdAlarm, raised, label{"alarm", kind})
	}
}
