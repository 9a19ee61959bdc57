package fleet

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

var (
	//go:embed scripts/claim.sh
	claimScript string
	//go:embed scripts/run.sh
	runScript string
	//go:embed scripts/attach.sh
	attachScript string
)

// nodePaths are the places on a node that fleet uses.
type nodePaths struct {
	installed, blobs string
	// inboxes begins the name of each job's folder for the installer and the bundle. It is not below /tmp, which
	// hardened hosts mount small and noexec.
	inboxes string
	// execCopy is where a job's installer goes if /var is noexec too.
	execCopy string
	// jobs holds the lock, and each job's log, exit code and kit. It is in memory, so the decrypted kit does not
	// outlast a power cut, and a full disk does not lose the result.
	jobs string
}

var paths = nodePaths{
	installed: config.Bin + "nodeinstall",
	blobs:     config.Blobs,
	inboxes:   "/var/lib/kubeferry-inbox",
	execCopy:  config.Bin + ".kubeferry-fleet",
	jobs:      "/run/kubeferry-fleet",
}

// jobID names one command on a node. It is in all of the job's paths, so no job can write to another's files.
type jobID string

func (id jobID) folder() string    { return paths.jobs + "/job-" + string(id) }
func (id jobID) kit() string       { return id.folder() + "/kit/node.kit" }
func (id jobID) inbox() string     { return paths.inboxes + "-" + string(id) }
func (id jobID) bundle() string    { return id.inbox() + "/bundle.tar" }
func (id jobID) installer() string { return id.inbox() + "/nodeinstall" }

// variables are a script's inputs.
type variables map[string]string

// script returns body with the job's paths and its own inputs set, each quoted as text.
func (id jobID) script(body string, inputs variables) string {
	all := variables{
		"id": string(id), "job": id.folder(), "inbox": id.inbox(),
		"jobs": paths.jobs, "inboxes": paths.inboxes, "installed": paths.installed, "blobs": paths.blobs,
		"exec_copy": paths.execCopy,
	}
	maps.Copy(all, inputs)
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		script.WriteString(name + "=" + shellquote.Join(all[name]) + "\n")
	}
	return script.String() + body
}

// message parses a line that a script printed for the desk. The word is empty for any other line, such as a login
// script's or nodeinstall's.
func (id jobID) message(line string) (word string, values []string) {
	fields := strings.Fields(line)
	if len(fields) < 2 || fields[0] != string(id) {
		return "", nil
	}
	return fields[1], fields[2:]
}
