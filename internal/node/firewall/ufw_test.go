package firewall

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var nodeRules = []string{"allow 10250/tcp", "allow out 6443/tcp", "route allow from " + podNetwork}

func TestUFWKeepsTheSitesRules(t *testing.T) {
	for added, want := range map[string]UFWState{
		"(None)": {Missing: nodeRules},
		"ufw allow 10250/tcp comment 'kubeferry'": {Missing: nodeRules[1:]},
		"ufw allow log 10250/tcp":                 {Missing: nodeRules[1:]},
		"ufw deny 22/tcp\nufw deny 6443/tcp":      {Missing: nodeRules},
		"ufw limit 10250/tcp comment 'site'":      {Missing: nodeRules[1:], Closing: []string{"limit 10250/tcp"}},
		"ufw deny 10250":                          {Missing: nodeRules, Closing: []string{"deny 10250"}},
		"ufw allow 10250/tcp\nufw deny 10250":     {Missing: nodeRules[1:]},
		"ufw allow 179/tcp comment 'kubeferry'\nufw allow 22/tcp": {
			Missing: nodeRules, Surplus: []string{"allow 179/tcp"},
		},
		"ufw reject out 6443/tcp\nufw route deny from " + podNetwork: {
			Missing: nodeRules[:1], Closing: []string{"reject out 6443/tcp", "route deny from " + podNetwork},
		},
	} {
		if diff := cmp.Diff(want, compareUFW("Added user rules:\n"+added+"\n", nodeRules)); diff != "" {
			t.Errorf("%q: %s", added, diff)
		}
	}
}

func FuzzUFW(f *testing.F) {
	f.Add("ufw allow out log 6443/tcp comment 'site'")
	f.Fuzz(func(t *testing.T, added string) {
		state := compareUFW("ufw deny 10250/tcp\n"+added, nodeRules)
		if slices.Contains(state.Missing, nodeRules[0]) || !slices.Contains(state.Closing, "deny 10250/tcp") {
			t.Errorf("the site's rule would be replaced, or is not named: %+v", state)
		}
	})
}
