// Package preflight judges whether a host can become a node. It works on
// facts alone, so every rule can be tested without the host that breaks it.
package preflight

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Needs is what the kit and the bundle ask of a host.
type Needs struct {
	Name, Address string
	// Etcd, ControlPlane and Kubelet say what the node runs.
	Etcd, ControlPlane, Kubelet bool
	// Platforms are the bundle's, and KubernetesMinor its 34 in v1.34.3.
	Platforms       []string
	KubernetesMinor int
	ProxyMode       string
	// Ranges are the pod and service networks, on a node that has pods. Flannel is false if an add-on connects them.
	Ranges  []Range
	Flannel bool
	// Queueing is true if the node is to run the extra network-policies.
	Queueing bool
	// ProgramDirs are the folders that the programs of the node and its pods are in.
	ProgramDirs []string
	// PackageSystems are the operating systems for which the bundle has packages for the node's roles.
	PackageSystems []string
	// CertificatesStart and CertificatesEnd bound the times at which the kit is usable.
	CertificatesStart, CertificatesEnd time.Time
}

// Disk is a filesystem that the node will write to.
type Disk struct {
	Path       string
	Size, Free int64
	Need       int64
	// Images is true if the kubelet evicts pods when it fills.
	Images bool
}

// BlockedModule is a kernel module and the files that forbid it.
type BlockedModule struct {
	Name  string
	Files []string
}

// Facts is what was found on a host.
type Facts struct {
	Root, Systemd bool
	Platform      string
	OS            string
	Kernel        string
	CgroupV2      bool
	CPUs          int
	Memory        int64
	Disks         []Disk
	Hostname      string
	Addresses     []string
	// BusyPorts are those of the node's ports that another program holds.
	BusyPorts       []int
	MissingModules  []string
	MissingPrograms []string
	// BlockedModules are those that a line in modprobe.d keeps from loading.
	BlockedModules []BlockedModule
	// MissingQueueModules and BlockedQueueModules are the same, of those that nftables queueing needs.
	MissingQueueModules []string
	BlockedQueueModules []BlockedModule
	// PendingPackages is true if some of the bundle's are yet to be installed, and PackageConflict is why they cannot be.
	PendingPackages bool
	PackageConflict string
	// NoPacketFilter is true if the host has neither iptables nor nft.
	NoPacketFilter bool
	// ReadOnly and Immutable are paths that the node must write to, and cannot.
	ReadOnly, Immutable []string
	// NoExec are folders for programs that are on a noexec mount.
	NoExec                            []string
	SELinuxEnforcing, ContainerPolicy bool
	Fapolicyd                         bool
	// Unlabelable are data folders for which SELinux can be given no rule.
	Unlabelable []string
	// OtherRuntimes and OtherClusters are units and paths that kubeferry did not make.
	OtherRuntimes, OtherClusters []string
	// OtherPodNetworks are CNI files, and Overrides the drop-ins that would replace a unit's command.
	OtherPodNetworks, Overrides []string
	Destinations                []Destination
	UnresolvedEndpoint          string
	VirtualIPProblem            string
	ForwardObstacles            []string
	ClosingUFWRules             []string
	Now                         time.Time
	// Fsync is the slowest of a sample of synced writes where etcd's data will be.
	Fsync time.Duration
}

// Severities of a finding. Only Error stops an install.
const (
	Error   = "error"
	Warning = "warning"
	Waived  = "waived"
)

// Finding is one thing wrong with a host.
type Finding struct {
	Check    string `json:"check"`
	Severity string `json:"severity"`
	Problem  string `json:"problem"`
	Fix      string `json:"fix"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s [%s]: %s\n  fix: %s", f.Severity, f.Check, f.Problem, f.Fix)
}

// Names lists the checks.
func Names() []string {
	var names []string
	for _, r := range rules() {
		names = append(names, r.name)
	}
	return names
}

// Judge returns every finding.
func Judge(n Needs, f Facts, waive []string) []Finding {
	findings := []Finding{}
	for _, r := range rules() {
		for _, found := range r.judge(n, f) {
			if found.Check = r.name; slices.Contains(waive, r.name) {
				found.Severity = Waived
			}
			if f.PendingPackages && found.Severity == Error && slices.Contains(packagesCanMend, r.name) {
				found.Severity = Warning
				found.Fix = "none, if the bundle's packages provide it; this is judged again once they are installed"
			}
			findings = append(findings, found)
		}
	}
	return findings
}

// Verdict returns an error if any finding stops an install.
func Verdict(findings []Finding) error { return VerdictAfter(findings, "nothing was changed") }

// VerdictAfter is Verdict for a host that something was done to.
func VerdictAfter(findings []Finding, done string) error {
	var names []string
	for _, f := range findings {
		if f.Severity == Error {
			names = append(names, f.Check)
		}
	}
	if names = slices.Compact(names); len(names) == 0 {
		return nil
	}
	return fmt.Errorf("this host failed preflight, and %s\n"+
		"fix the errors above, or accept them with --waive %s, or with preflight.waive in cluster.yaml",
		done, strings.Join(names, ","))
}
