package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kubeferry/kubeferry/internal/node/preflight"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// EtcdSettings configures every etcd member.
type EtcdSettings struct {
	DataDir   string  `json:"dataDir,omitempty"`
	ExtraArgs Args    `json:"extraArgs,omitempty"`
	Backups   Backups `json:"backups,omitzero"`
	// SeparateEvents keeps Kubernetes' events in a second etcd cluster on the same nodes.
	SeparateEvents bool `json:"separateEvents,omitempty"`
}

// Backups configures the snapshots that each etcd member takes on a timer.
type Backups struct {
	Dir string `json:"dir,omitempty"`
	// Schedule is "daily", "hourly", "weekly" or "never".
	Schedule string `json:"schedule,omitempty"`
	Keep     int    `json:"keep,omitempty"`
	// Recipients are age public keys. With any, backups are encrypted.
	Recipients []string `json:"recipients,omitempty"`
}

// Preflight adjusts the checks of every host.
type Preflight struct {
	// Waive names checks whose findings do not stop an install.
	Waive []string `json:"waive,omitempty"`
}

// Upgrade configures rolling upgrades.
type Upgrade struct {
	// Batch is how many workers are drained at once.
	Batch int `json:"batch,omitempty"`
}

// AllowsRemoteOperations is true unless the site has switched them off.
func (c *Cluster) AllowsRemoteOperations() bool {
	return c.RemoteOperations == nil || *c.RemoteOperations
}

// validateCounts refuses a written zero, which the defaults would replace in silence.
func (c *Cluster) validateCounts(doc *strictyaml.Document) {
	if c.Etcd.Backups.Keep == 0 && doc.Given("etcd.backups.keep") {
		doc.Addf("etcd.backups.keep", "must be 1 or more; to take no backups, set etcd.backups.schedule to never")
	}
	if c.Upgrade.Batch == 0 && doc.Given("upgrade.batch") {
		doc.Addf("upgrade.batch", "must be 1 or more")
	}
}

// validateEtcdFlags refuses the flags that etcd accepts, and that would break up a cluster or its data.
func (c *Cluster) validateEtcdFlags(doc *strictyaml.Document) {
	for _, name := range slices.Sorted(maps.Keys(c.Etcd.ExtraArgs)) {
		field := "etcd.extraArgs." + name
		switch {
		case name == "force-new-cluster":
			doc.Addf(field, "it ejects the other members at every start; for a lost quorum, run `nodeinstall etcd recover`")
		case name == "wal-dir" && !path.IsAbs(c.Etcd.ExtraArgs[name]):
			doc.Addf(field, "%q is not the absolute path of a folder", c.Etcd.ExtraArgs[name])
		}
	}
}

func (c *Cluster) validateCare(doc *strictyaml.Document) {
	b := &c.Etcd.Backups
	b.Dir, b.Keep = path.Clean(cmp.Or(b.Dir, "/var/backups/kubeferry")), cmp.Or(b.Keep, 7)
	if !path.IsAbs(b.Dir) || b.Dir == "/" || strings.ContainsFunc(b.Dir, unicode.IsControl) || strings.HasPrefix(b.Dir+"/", "/var/lib/kubeferry/") {
		doc.Addf("etcd.backups.dir", "%q is not the absolute path of a folder that a reset leaves alone", b.Dir)
	}
	strictyaml.OneOf(doc, "etcd.backups.schedule", "schedule", &b.Schedule, "daily", "hourly", "weekly", "never")
	if b.Keep < 0 {
		doc.Addf("etcd.backups.keep", "must be 1 or more")
	}
	for i, r := range b.Recipients {
		if _, err := seal.Recipients([]string{r}); err != nil {
			doc.Addf(fmt.Sprintf("etcd.backups.recipients[%d]", i), "%v", err)
		}
	}
	if c.Upgrade.Batch = cmp.Or(c.Upgrade.Batch, 1); c.Upgrade.Batch < 0 {
		doc.Addf("upgrade.batch", "must be 1 or more")
	}
	for i := range c.Preflight.Waive {
		field := fmt.Sprintf("preflight.waive[%d]", i)
		if c.Preflight.Waive[i] == "" {
			doc.Addf(field, "is empty")
		}
		strictyaml.OneOf(doc, field, "check", &c.Preflight.Waive[i], preflight.Names()...)
	}
}
