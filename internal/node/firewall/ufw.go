package firewall

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/command"
	"github.com/kubeferry/kubeferry/internal/host/disk"
)

// UFWActive reports whether ufw is switched on.
func UFWActive(files disk.FS, commands command.Runner) bool {
	conf, _ := files.ReadFile("/etc/ufw/ufw.conf")
	return commands.Find("ufw") != "" && slices.Contains(strings.Fields(string(conf)), "ENABLED=yes")
}

// UFW returns ufw's rules, worded as `ufw show added` does.
func (o Opening) UFW() []string {
	var rules []string
	for _, port := range o.Ports {
		rules = append(rules, "allow "+strings.ReplaceAll(port, "-", ":"))
	}
	if o.Pods != "" {
		rules = append(rules, "allow from "+o.Pods, "route allow from "+o.Pods, "route allow to "+o.Pods)
	}
	return rules
}

var ufwDeniesOutgoing = regexp.MustCompile(`(?m)^DEFAULT_OUTPUT_POLICY=["']?(DROP|REJECT)`)

// UFWOutgoing returns the further rules for a ufw that denies outgoing traffic, or else none.
// A service needs no rule, as its address has become a pod's or an API server's by then.
func (o Opening) UFWOutgoing(files disk.FS) []string {
	defaults, _ := files.ReadFile("/etc/default/ufw")
	if !ufwDeniesOutgoing.Match(defaults) {
		return nil
	}
	var rules []string
	for _, port := range slices.Compact(slices.Sorted(slices.Values(o.Calls))) {
		rules = append(rules, "allow out "+strings.ReplaceAll(port, "-", ":"))
	}
	if o.Pods != "" {
		rules = append(rules, "allow out to "+o.Pods)
	}
	return rules
}

// UFWState is how ufw's rules compare with those that a node needs.
type UFWState struct {
	// Missing are the node's rules that ufw lacks and can take. It would put a new
	// rule in the place of the site's own for the same traffic, so those are left out.
	Missing []string
	// Closing are the site's rules that refuse or limit traffic which the node needs.
	Closing []string
	// Surplus are rules that kubeferry added, and that the node no longer needs.
	Surplus []string
}

// ReadUFW compares ufw's rules with the wanted ones.
func ReadUFW(ctx context.Context, commands command.Runner, wanted []string) (UFWState, error) {
	added, err := commands.Run(ctx, command.New("ufw", "show", "added"))
	return compareUFW(string(added), wanted), err
}

// ufwRule is a line of `ufw show added`. Its traffic is the rule without its action, logging and comment.
type ufwRule struct{ text, action, traffic, comment string }

var ufwLine = regexp.MustCompile(
	`(?m)^ufw ((route )?(allow|deny|reject|limit) (out )?(?:log |log-all )?(.+?))(?: comment '(.*)')?$`)

func parseUFW(added string) (rules []ufwRule) {
	for _, match := range ufwLine.FindAllStringSubmatch(added, -1) {
		traffic := match[2] + match[4] + match[5]
		rules = append(rules, ufwRule{text: match[1], action: match[3], traffic: traffic, comment: match[6]})
	}
	return rules
}

func compareUFW(added string, wanted []string) (state UFWState) {
	have := parseUFW(added)
	for _, rule := range wanted {
		traffic := strings.Replace(rule, "allow ", "", 1)
		if !slices.ContainsFunc(have, func(r ufwRule) bool { return r.traffic == traffic }) {
			state.Missing = append(state.Missing, rule)
		}
		anyProtocol := strings.TrimSuffix(strings.TrimSuffix(traffic, "/tcp"), "/udp")
		first := slices.IndexFunc(have, func(r ufwRule) bool { return r.traffic == traffic || r.traffic == anyProtocol })
		if first >= 0 && have[first].action != "allow" && !slices.Contains(state.Closing, have[first].text) {
			state.Closing = append(state.Closing, have[first].text)
		}
	}
	for _, r := range have {
		if r.comment == ufwComment && r.action == "allow" && !slices.Contains(wanted, r.text) {
			state.Surplus = append(state.Surplus, r.text)
		}
	}
	return state
}

// ufwComment marks the rules that kubeferry added.
const ufwComment = "kubeferry"

// AddToUFW adds a rule.
func AddToUFW(ctx context.Context, commands command.Runner, rule string) error {
	return editUFW(ctx, commands, strings.Fields("ufw "+rule+" comment "+ufwComment))
}

// DeleteFromUFW removes a rule. One that is not there is no error.
func DeleteFromUFW(ctx context.Context, commands command.Runner, rule string) error {
	words := strings.Fields("ufw " + rule)
	return editUFW(ctx, commands, slices.Insert(words, slices.Index(words, "allow"), "delete"))
}

// editUFW also copes with a ufw that is enabled but not loaded, as after `nft flush ruleset`. That one stores
// the change for IPv4 and fails, and on the next run does the same for IPv6. A third run finds it all done.
func editUFW(ctx context.Context, commands command.Runner, args []string) (err error) {
	for range 3 {
		if _, err = commands.Run(ctx, command.New(args...)); err == nil {
			return nil
		}
		status, _ := commands.Run(ctx, command.New("ufw", "status"))
		if !strings.Contains(string(status), "Status: inactive") {
			break
		}
	}
	return err
}
