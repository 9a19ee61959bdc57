package metrics

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

var (
	statusSuccess = gauge{"status_success", "Whether the last run of status gave a result."}
	statusTime    = gauge{"status_timestamp_seconds", "When the last run of status ended."}
	drift         = gauge{"drift_findings", "How many differences from the bundle and the kit status found."}
	unhealthy     = gauge{"health_findings", "How many things that should run or answer do not."}
	unknown       = gauge{"unknown_findings", "How many things status could not find out."}
	unfinished    = gauge{"unfinished_operation", "Whether an install, upgrade or settings change has not ended."}
)

// `status` hashes all that is installed and etcd's keys, so it runs seldom unless there is a reason.
const (
	whileWell   = 30 * time.Minute
	whileUnwell = 5 * time.Minute
	// restFactor keeps `status` to a small share of the time on a node whose files keep changing.
	restFactor    = 5
	statusTimeout = 10 * time.Minute
)

// findings is what the metrics take from `status --json`. Only their numbers are served, as their texts quote files.
type findings struct {
	Drift      []step.Change `json:"drift"`
	Health     []step.Change `json:"health"`
	Unknown    []step.Change `json:"unknown"`
	Unfinished string        `json:"unfinished"`
}

// inspect runs `status`, and reports whether it found all well.
func (v *Service) inspect(ctx context.Context) (text []byte, well bool) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var found findings
	data, err := v.Status(ctx)
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	var p page
	p.addFlag(statusSuccess, err == nil)
	p.addTime(statusTime, time.Now())
	if err != nil {
		v.Out.Linef("%v", err)
		return p.text, false
	}
	p.add(drift, int64(len(found.Drift)))
	p.add(unhealthy, int64(len(found.Health)))
	p.add(unknown, int64(len(found.Unknown)))
	p.addFlag(unfinished, found.Unfinished != "")
	return p.text, len(found.Drift)+len(found.Health)+len(found.Unknown) == 0 && found.Unfinished == ""
}

// fingerprint changes when one of the node's records or files does, or when a unit starts or stops. It reads no file.
func fingerprint(ctx context.Context, s *session.Session) string {
	var parts []string
	for _, file := range append(s.Ledger.Written(), session.StateFile, session.KitFile) {
		info, _ := s.Host.Files.Lstat(file)
		parts = append(parts, info.Stamp)
	}
	var units []string
	for _, c := range component.All(s.Node()) {
		if c.Unit != "" {
			units = append(units, c.Unit)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	active, _ := s.Host.Units.Active(ctx, units...) // A failure is a change too, and `status` reports it.
	slices.Sort(active)
	return config.Digest(append(parts, active...)...)
}

// schedule says when `status` runs.
type schedule struct {
	// inspected is the node's fingerprint before the last run, and previous that of the last look.
	inspected, previous string
	earliest, latest    time.Time
}

// due waits until a change is over, as a command that is at work would only show as drift.
func (s *schedule) due(fingerprint string) bool {
	settled := fingerprint == s.previous
	s.previous = fingerprint
	now := time.Now()
	return !now.Before(s.latest) || settled && fingerprint != s.inspected && !now.Before(s.earliest)
}

func (s *schedule) ran(took time.Duration, well bool) {
	s.inspected = s.previous
	s.earliest = time.Now().Add(restFactor * took)
	s.latest = time.Now().Add(whileUnwell)
	if well {
		s.latest = time.Now().Add(whileWell)
	}
}
