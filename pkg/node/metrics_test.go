package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/internal/host/fake/memfs"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// scraper starts a node's metrics, and returns what scrapes them a minute later each time.
func (r *rig) scraper(name string) func() string {
	handler := make(chan http.Handler)
	r.runService(r.machine(name), func(ctx context.Context, h host.Host) {
		v := newMetrics(h, io.Discard, func(ctx context.Context) ([]byte, error) {
			status, err := inspect(ctx, h)
			if err != nil {
				return nil, err
			}
			return json.Marshal(status)
		})
		handler <- v
		v.Collect(ctx)
	})
	v := <-handler
	return func() string {
		time.Sleep(time.Minute)
		answer := httptest.NewRecorder()
		v.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return answer.Body.String()
	}
}

var metricName = regexp.MustCompile(`\bkubeferry_\w+`)

func TestTheAlertsAndTheManualNameOnlyMetricsThatAreServed(t *testing.T) {
	scenario(t, single, func(r *rig) {
		page := r.scraper("cp1")()
		manual := string(must(os.ReadFile("../../docs/monitoring.md")))
		alerts := string(must(os.ReadFile("../../examples/alerts.yaml")))
		r.want(metricName.MatchString(alerts), "the alerts name no metric")
		for _, name := range metricName.FindAllString(alerts+manual, -1) {
			r.want(strings.Contains(page, "# TYPE "+name+" gauge\n"), "%s is not served", name)
		}
		for _, name := range metricName.FindAllString(page, -1) {
			r.want(strings.Contains(manual, "`"+name+"`"), "the manual lacks %s", name)
		}
	})
}

func TestTheMetricsFollowTheNode(t *testing.T) {
	scenario(t, single, func(r *rig) {
		cp1 := r.machine("cp1")
		scrape := r.scraper("cp1")
		first := r.must("cp1", "certs list").result.([]Certificate)[0]
		backup := r.must("cp1", "status").result.(*Status).LastBackup
		r.wantText(scrape(), `node="cp1"`, `kubernetes="v1.`, `etcd="v3.`,
			fmt.Sprintf("_expiry_timestamp_seconds{name=%q,ca=\"false\"} %d\n", first.Name, first.Expires.Unix()),
			fmt.Sprintf("_backup_last_timestamp_seconds %d\n", backup.Unix()), "_backup_interval_seconds 86400\n",
			"_etcd_healthy 1\n", "_etcd_leader 1\n", "_etcd_quota_bytes 2147483648\n", `{alarm="NOSPACE"} 0`,
			"_drift_findings 0\n", "_health_findings 0\n", "_unknown_findings 0\n")

		cp1.Edit(func(disk *memfs.Tree) { disk.Put("/etc/crictl.yaml", "by hand") })
		r.wantText(scrape(), "_drift_findings 1\n")
		r.must("cp1", "repair")
		r.wantText(scrape(), "_drift_findings 0\n")

		must(0, r.world.FillEtcd(false))
		r.wantText(scrape(), `{alarm="NOSPACE"} 1`, `{alarm="CORRUPT"} 0`)
		ctx, process := cp1.Start(r.t.Context(), nil, fake.Crash{})
		must(0, process.Host().Units.Stop(ctx, config.Etcd))
		page := scrape()
		r.wantText(page, "_etcd_healthy 0\n")
		r.want(!strings.Contains(page, "_etcd_alarm") && !strings.Contains(page, "_etcd_size"), "it guesses:\n%s", page)
	})
}

func TestAWorkerHasNoMetricsOfEtcd(t *testing.T) {
	scenario(t, stacked, func(r *rig) {
		page := r.scraper("w1")()
		r.wantText(page, `etcd=""`, `name="kubelet"`, "_drift_findings 0\n")
		r.want(!strings.Contains(page, "_etcd_") && !strings.Contains(page, "_backup_"), "it has:\n%s", page)
	})
}
