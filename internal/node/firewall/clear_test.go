package firewall

import "testing"

func TestRemovalLeavesOtherRules(t *testing.T) {
	const saved = `# Generated
*filter
:INPUT DROP [0:0]
:KUBE-FIREWALL - [0:0]
:MINE - [0:0]
-A INPUT -m comment --comment "a b" -j KUBE-FIREWALL
-A INPUT -m comment --comment "KUBE-like" -j MINE
-A KUBE-FIREWALL -j DROP
COMMIT
*raw
:OUTPUT ACCEPT [0:0]
COMMIT
`
	const want = `*filter
:KUBE-FIREWALL - [0:0]
-D INPUT -m comment --comment "a b" -j KUBE-FIREWALL
-X KUBE-FIREWALL
COMMIT
`
	if got := removal(saved); got != want {
		t.Errorf("got:\n%s", got)
	}
}
