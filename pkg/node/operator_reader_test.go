package node

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// action is one thing that the operator does. It returns the outcomes of any commands.
type action func() []outcome

// reader turns one piece of advice into actions.
type reader struct {
	*rig
	from outcome
	here *fake.Machine
	// named are the machines that the advice named last, and last those of its last command.
	named, last []*fake.Machine
}

const (
	nodeName  = `(?:cp|w|e)\d+`
	nodeNames = nodeName + `(?:(?:,| and) ` + nodeName + `)*`
	place     = `here|there|on (?:every node|every etcd node|a control plane|an etcd member|the others|the other nodes|` +
		`another member|a member that has|the member to keep|` + nodeNames + `)`
)

var (
	nodeNamePattern = regexp.MustCompile(`\b` + nodeName + `\b`)
	clauseEnd       = regexp.MustCompile(`; |\n`)
	condition       = regexp.MustCompile(`^(?:(?:if|to|with) [^,]*,|otherwise|failing that,)`)
	// instruction matches all that the operator can do: a command with its place, or a phrase.
	instruction = regexp.MustCompile(strings.Join([]string{
		"(or )?`((?:nodeinstall|systemctl) [^`]*)`( with a new --label)?(?: (" + place + "))?",
		"run the same command(?: again)?(?: (" + place + "))?",
		"run the command with the new kits",
		"correct cluster.yaml",
		"fix that",
		"fix the cause",
		"finish the upgrade on the other nodes",
		"give a new host its address",
		"give it a bundle with --bundle",
		"and its fellow members",
		"reset the nodes,? and restore",
		"set a higher quota-backend-bytes",
	}, "|"))
)

// actions takes the last alternative whose condition holds, or else all that has no condition.
func (a *reader) actions(advice string) []action {
	var plain, chosen []action
	for _, clause := range clauseEnd.Split(advice, -1) {
		head := condition.FindString(clause)
		actions := a.read(clause)
		holds := head != "" && a.holds(head)
		switch {
		case head == "":
			plain = append(plain, actions...)
		case holds && len(actions) > 0 && (head != "otherwise" || chosen == nil):
			chosen = actions
		}
	}
	if chosen != nil {
		return chosen
	}
	return plain
}

// holds answers a condition with what an operator can know: what was destroyed or wiped, and what is wanted.
func (a *reader) holds(head string) bool {
	switch strings.TrimSuffix(head, ",") {
	case "if it is gone for good", "if one is gone for good":
		return slices.ContainsFunc(a.named, func(m *fake.Machine) bool { return !a.has(m) })
	case "if a setting is the cause":
		return a.site.setting.isBad() || hasBadSetting(a.here)
	case "if the bundle is the cause":
		return bundleOn(a.here) != corrected(bundleOn(a.here)) && !hasBadSetting(a.here)
	case "if they or their data are lost for good":
		return slices.ContainsFunc(a.named, a.quorumIsLost)
	case "failing that":
		return !slices.ContainsFunc(a.holders(), func(m *fake.Machine) bool { return !a.quorumIsLost(m) })
	case "if no member has data", "if none has", "if none has data":
		return len(a.holders()) == 0
	case "to give up that data and start an empty cluster":
		return len(a.holders()) == 0 && a.backup == ""
	case "with no backup":
		return a.backup == "" && len(a.holders()) == 0
	case "to give up":
		return a.givesUp
	case "to go on", "to join the new cluster", "otherwise", "if that lasts":
		return true
	}
	if strings.HasPrefix(head, "to keep that of") {
		return a.wantsOwnData()
	}
	return strings.HasPrefix(head, "to keep the data of")
}

// wantsOwnData is true if the other of two clusters is one that new hosts have started empty, unasked.
func (a *reader) wantsOwnData() bool {
	own := a.here.StoredData(etcdDir)
	return a.guard.unasked > own.Birth && slices.ContainsFunc(a.named, func(m *fake.Machine) bool {
		return m.StoredData(etcdDir).Birth == a.guard.unasked
	})
}

func (a *reader) read(clause string) (actions []action) {
	if names := nodeNamePattern.FindAllString(clause, -1); len(names) > 0 && !strings.Contains(clause, "remove") {
		a.named = a.lookUp(names)
	}
	matches := instruction.FindAllStringSubmatch(clause, -1)
	for i, match := range matches {
		phrase, isAlternative, command, relabel, where := match[0], match[1] != "", match[2], match[3] != "", match[4]
		if command == "" {
			actions = append(actions, a.phrase(phrase, match[5]))
			continue
		}
		if where == "" && strings.Contains(clause, phrase+" and `") { // The two share the place that follows.
			where = matches[i+1][4]
		}
		if strings.Contains(clause, phrase+" with a corrected one") {
			actions = append(actions, a.phrase("correct the bundle", ""))
		}
		switch act := a.command(command, a.places(where), relabel); {
		case !isAlternative:
			actions = append(actions, act)
		case a.givesUp && strings.HasSuffix(command, "--abort") && a.site.quota == 0: // A full etcd takes no abort.
			actions = []action{act}
		}
	}
	return actions
}

func (a *reader) lookUp(names []string) (machines []*fake.Machine) {
	for _, name := range names {
		if m := a.machine(name); m != nil && !slices.Contains(machines, m) {
			machines = append(machines, m)
		}
	}
	return machines
}

// places returns the machines that a command is for. With no place, they are those of the command before.
func (a *reader) places(where string) []*fake.Machine {
	switch strings.TrimPrefix(where, "on ") {
	case "":
		if a.last == nil {
			a.last = []*fake.Machine{a.here}
		}
	case "here", "the member to keep":
		a.last = []*fake.Machine{a.here}
	case "there":
		a.last = a.named
	case "every node", "the other nodes":
		a.last = a.machines()
	case "every etcd node", "the others":
		a.last = a.machines(cluster.Etcd)
	case "a control plane":
		a.last = best(a.machines(cluster.ControlPlane), func(m *fake.Machine) bool { return m.Truth().API })
	case "an etcd member":
		a.last = best(a.machines(cluster.Etcd), func(m *fake.Machine) bool { return m.Truth().Serves })
	case "another member", "a member that has":
		a.last = best(a.holders(), func(m *fake.Machine) bool { return m != a.here })
	default:
		a.last = a.lookUp(nodeNamePattern.FindAllString(where, -1))
	}
	return a.last
}

// best returns the first machine that is good, or else the first.
func best(machines []*fake.Machine, good func(*fake.Machine) bool) []*fake.Machine {
	if i := slices.IndexFunc(machines, good); i >= 0 {
		return machines[i : i+1]
	}
	return machines[:min(1, len(machines))]
}
