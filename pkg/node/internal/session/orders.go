package session

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
)

// A node's records of the cluster's orders. Each has one writer. One that is lost is taken for
// empty: the agent fetches the assignments again, and doing one twice changes nothing.
const (
	AssignmentsFile = config.Home + "/assignments.json"
	OutcomesFile    = config.Home + "/outcomes.json"
	// HandoutsDir holds kits and values, on a control plane, for as long as an order needs them.
	HandoutsDir  = config.Home + "/handouts"
	ActivityFile = "/run/kubeferry-activity.json"
	// NextInstaller is that of an ordered upgrade. It is beside the others, as /var may not allow programs to run.
	NextInstaller = config.Bin + ".kubeferry-next"
)

func readJSON[T any](files disk.FS, file string) (value T) {
	data, _ := files.ReadFile(file)
	if json.Unmarshal(data, &value) != nil {
		var none T
		return none
	}
	return value
}

func writeJSON(files disk.FS, file string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if have, _ := files.ReadFile(file); err != nil || bytes.Equal(have, data) {
		return err
	}
	return disk.Write(files, file, data, 0o600)
}

// ReadAssignments returns those that the agent last fetched.
func ReadAssignments(files disk.FS) (orders.Assignments, error) {
	all := readJSON[orders.Assignments](files, AssignmentsFile)
	return all, orders.CheckFormat(AssignmentsFile, all.Format)
}

// SaveAssignments leaves no file on a node that has never had one.
func SaveAssignments(files disk.FS, all orders.Assignments) error {
	if len(all.List) == 0 && !disk.Exists(files, AssignmentsFile) {
		return nil
	}
	return writeJSON(files, AssignmentsFile, all)
}

// ReadOutcomes returns how the node's tasks have ended.
func ReadOutcomes(files disk.FS) (orders.Outcomes, error) {
	all := readJSON[orders.Outcomes](files, OutcomesFile)
	return all, orders.CheckFormat(OutcomesFile, all.Format)
}

// SaveOutcome records the end of a task.
func SaveOutcome(files disk.FS, subject string, outcome orders.Outcome) error {
	return changeOutcomes(files, func(all *orders.Outcomes) { all.Latest[subject] = outcome })
}

// SaveUnsettled records the request for which the node is about to restart things, or nil once it is at rest.
func SaveUnsettled(files disk.FS, r *orders.Request) error {
	return changeOutcomes(files, func(all *orders.Outcomes) { all.Unsettled = r })
}

func changeOutcomes(files disk.FS, change func(*orders.Outcomes)) error {
	all, err := ReadOutcomes(files)
	if err != nil {
		return err
	}
	if all.Latest == nil {
		all = orders.Outcomes{Format: orders.Format, Latest: map[string]orders.Outcome{}}
	}
	change(&all)
	return writeJSON(files, OutcomesFile, all)
}

// PendingAssignments lists those that have not ended.
func PendingAssignments(files disk.FS) ([]orders.Assignment, error) {
	all, err := ReadAssignments(files)
	if err != nil {
		return nil, err
	}
	outcomes, err := ReadOutcomes(files)
	return all.Pending(outcomes), err
}

// ReadActivity returns what the node's job did last.
func ReadActivity(files disk.FS) orders.Activity {
	return readJSON[orders.Activity](files, ActivityFile)
}

// SaveActivity is only for show, so it does not fail.
func SaveActivity(files disk.FS, a orders.Activity) { _ = writeJSON(files, ActivityFile, a) }

// SaveHandout has a control plane keep one.
func SaveHandout(files disk.FS, owner string, data []byte) error {
	if err := files.MkdirAll(HandoutsDir, 0o700); err != nil {
		return err
	}
	return disk.Write(files, HandoutFile(owner, digest.FromBytes(data)), data, 0o600)
}

// HandoutFile is where a control plane keeps one.
func HandoutFile(owner string, d digest.Digest) string {
	_, sum, _ := strings.Cut(d.String(), ":")
	return path.Join(HandoutsDir, path.Base(owner+"."+sum))
}
