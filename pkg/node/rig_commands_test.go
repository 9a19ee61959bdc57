package node

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"slices"
	"strings"
	"time"

	"github.com/kubeferry/kubeferry/internal/host"
	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/node/internal/agent"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/remote"
)

// Where the operator's stick is on every machine.
const (
	sitePath   = "/media/site"
	kitsPath   = sitePath + "/kits"
	backupPath = "/media/latest.backup"
)

// The waits are shorter than the defaults, as polling is most of what a hopeless wait costs.
const (
	commandTimeout = 75 * time.Second
	upgradeTimeout = 4 * time.Minute
)

var placeholders = strings.NewReplacer("KITS", kitsPath, "SITE", sitePath, "BACKUP", backupPath)

// commandLine is a parsed one of nodeinstall.
type commandLine struct {
	name, operand string
	opts          Options
	restore       RestoreOptions
	identity      Identity
	abort, due    bool
}

func parseCommandLine(args []string) (c commandLine) {
	c.name, args = args[0], args[1:]
	if c.name == "etcd" || c.name == "certs" || c.name == "cluster" || c.name == "serve" {
		c.name, args = c.name+" "+args[0], args[1:]
	}
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		c.operand, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet(c.name, flag.PanicOnError)
	flags.StringVar(&c.opts.Kit, "kit", "", "")
	flags.BoolVar(&c.opts.DryRun, "dry-run", false, "")
	flags.BoolVar(&c.opts.NewCluster, "new-cluster", false, "")
	flags.StringVar(&c.restore.Bundle, "bundle", "", "")
	flags.StringVar(&c.restore.Label, "label", "", "")
	flags.Func("without", "", func(names string) error {
		c.opts.Without = strings.Split(names, ",")
		return nil
	})
	flags.Func("waive", "", func(checks string) error {
		c.opts.Waive = strings.Split(checks, ",")
		return nil
	})
	flags.StringVar(&c.identity.User, "user", "", "")
	flags.DurationVar(&c.identity.Validity, "validity", 0, "")
	flags.Func("group", "", func(group string) error {
		c.identity.Groups = append(c.identity.Groups, group)
		return nil
	})
	flags.BoolVar(&c.opts.Purge, "purge", false, "")
	flags.BoolVar(&c.opts.PullOnUse, "pull-on-use", false, "")
	flags.BoolVar(&c.abort, "abort", false, "")
	flags.BoolVar(&c.due, "due", false, "")
	_ = flags.Parse(args) // It panics on a flag that the installer lacks.
	c.restore.Backup = c.operand
	c.restore.Bundle = bundlePath(c.restore.Bundle)
	c.opts.Timeout = commandTimeout
	if c.name == "upgrade" && !c.abort {
		c.opts.Timeout = upgradeTimeout
	}
	return c
}

// run returns what the installer would print as its result. A bundle is given by its name.
func (c commandLine) run(ctx context.Context, h host.Host) (any, error) {
	source := bundlePath(c.operand)
	switch c.name {
	case "up":
		return up(ctx, h, source, c.opts)
	case "repair":
		return repair(ctx, h, source, c.opts)
	case "load":
		return load(ctx, h, source, c.opts)
	case "unload":
		return unload(ctx, h, c.operand, c.opts)
	case "apps":
		return listApps(ctx, h)
	case "preflight":
		return runPreflight(ctx, h, source, c.opts)
	case "upgrade":
		if c.abort {
			return abortUpgrade(ctx, h, c.opts)
		}
		return runUpgrade(ctx, h, source, c.opts)
	case "remove":
		return remove(ctx, h, c.operand, c.opts)
	case "reset":
		return reset(ctx, h, c.opts)
	case "status":
		return inspect(ctx, h)
	case "audit":
		return runAudit(ctx, h)
	case "check":
		return check(ctx, h, c.opts)
	case "support":
		var archive bytes.Buffer
		err := writeSupport(ctx, h, &archive)
		return &archive, err
	case "kubeconfig":
		if c.identity.User != "" {
			return kubeconfigFor(ctx, h, c.identity)
		}
		return kubeconfig(ctx, h)
	case "serve agent":
		return nil, agent.Round(ctx, h, c.opts.Progress)
	case "serve orders":
		return nil, remote.Work(ctx, h, c.opts.Progress)
	case "serve upgrade":
		return nil, remote.TakeOver(ctx, h, c.opts.Progress)
	case "certs list":
		return certificates(ctx, h)
	case "certs renew":
		return renew(ctx, h, c.due, c.opts)
	case "certs rotate-ca":
		return rotateCA(ctx, h, c.opts)
	case "certs rotate-keys":
		return rotateKeys(ctx, h, c.opts)
	case "etcd backup":
		return takeBackup(ctx, h, BackupOptions{Output: c.operand}, c.opts)
	case "etcd restore":
		return restore(ctx, h, c.restore, c.opts)
	case "etcd recover":
		return etcdRecover(ctx, h, c.opts)
	case "etcd defrag":
		return etcdDefrag(ctx, h, c.opts)
	case "etcd status":
		return etcdStatus(ctx, h)
	}
	return c.runOnCluster(ctx, h, source)
}

func (c commandLine) runOnCluster(ctx context.Context, h host.Host, source string) (any, error) {
	switch c.name {
	case "cluster status":
		return inspectCluster(ctx, h)
	case "cluster load":
		return runOrder(ctx, h, orders.Load, source, c.opts)
	case "cluster unload":
		return runOrder(ctx, h, orders.Unload, c.operand, c.opts)
	case "cluster upgrade":
		if c.abort {
			return runOrder(ctx, h, orders.Abort, "", c.opts)
		}
		return runOrder(ctx, h, orders.Upgrade, source, c.opts)
	case "cluster apply":
		c.opts.Kit = c.operand
		return runOrder(ctx, h, orders.Apply, "", c.opts)
	case "cluster wait":
		return attach(ctx, h, "", c.opts)
	case "cluster cancel":
		return cancelOrder(ctx, h, c.opts)
	}
	panic("nodeinstall has no command " + c.name)
}

// order is a command for a machine.
type order struct {
	machine *fake.Machine
	line    string
	delay   time.Duration
	crash   fake.Crash
	// until, if set, interrupts it.
	until context.Context
}

func onEach(line string, machines ...*fake.Machine) (list []order) {
	for _, m := range machines {
		list = append(list, order{machine: m, line: line})
	}
	return list
}

// outcome is how a command ended.
type outcome struct {
	order
	result any
	err    error
	killed bool
	output string
}

// complaint returns what a command that would not exit 0 printed last, or "".
func (o outcome) complaint() string {
	if o.err != nil {
		return o.err.Error()
	}
	var lines []string
	switch result := o.result.(type) {
	case *Status:
		if !result.OK() {
			return cmp.Or(result.Next, "it is not well, and has no advice")
		}
	case *EtcdReport:
		for _, problem := range result.Problems {
			lines = append(lines, problem.What, problem.Next)
		}
	case *ClusterResult:
		if result.OK() {
			return ""
		}
		lines = append(lines, result.State)
		for _, n := range result.Nodes {
			lines = append(lines, n.Name+": "+cmp.Or(n.Error, n.Result))
		}
	case *ClusterStatus:
		for _, n := range slices.DeleteFunc(slices.Clone(result.Nodes), ClusterNodeStatus.OK) {
			lines = slices.Concat(lines, []string{n.Name + " is not well", n.Error, n.Next}, n.Behind)
		}
	case []Test:
		for _, test := range result {
			lines = append(lines, test.Error)
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func (o outcome) ok() bool { return !o.killed && o.complaint() == "" }

// findings words what `status` found.
func (o outcome) findings() string {
	status, _ := o.result.(*Status)
	if status == nil {
		return ""
	}
	var lines []string
	for _, change := range slices.Concat(status.Health, status.Drift, status.Unknown) {
		lines = append(lines, change.Step+": "+change.What)
	}
	return strings.Join(lines, "\n")
}
