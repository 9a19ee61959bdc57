package upgrade

import (
	"testing"

	"github.com/kubeferry/kubeferry/internal/expect"
	"github.com/kubeferry/kubeferry/internal/node/step"
)

func TestOnlyANewFailureEndsARun(t *testing.T) {
	const earlier, later = "on cp1, etcd failed at 10:00; ", "on cp1, etcd failed at 11:00; "
	u := &upgrade{}
	for _, c := range []struct {
		failures, want string
		final          bool
	}{
		{earlier, "run `nodeinstall upgrade` there again", false},
		{earlier, "run `nodeinstall upgrade` there again", false},
		{"", "", false},
		{later, "nodeinstall upgrade --abort", true},
	} {
		err := u.judgeFailures(c.failures)
		expect.Error(t, err, c.want)
		expect.Equal(t, "it ends at "+c.failures, c.final, step.IsFatal(err))
	}
}
