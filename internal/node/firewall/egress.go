package firewall

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
)

// EgressTable is the nftables table of Egress.
const EgressTable = "kubeferry-egress"

// Egress keeps pods from opening connections to some networks. The cluster's own two stay open.
type Egress struct {
	Pods, Services netip.Prefix
	Denied         []netip.Prefix
}

// Offsets in the IPv4 header.
const (
	sourceOffset      = 12
	destinationOffset = 16
)

// egressChain sees a packet before a service's address is rewritten, and whether it is for this host or another.
func egressChain() *nftables.Chain {
	return &nftables.Chain{
		Name:     "pods",
		Table:    &nftables.Table{Name: EgressTable, Family: nftables.TableFamilyIPv4},
		Type:     nftables.ChainTypeFilter,
		Hooknum:  nftables.ChainHookPrerouting,
		Priority: nftables.ChainPriorityMangle,
	}
}

func (e Egress) rules(chain *nftables.Chain) []*nftables.Rule {
	if len(e.Denied) == 0 {
		return nil
	}
	var rules []*nftables.Rule
	add := func(comment string, verdict expr.VerdictKind, matches ...[]expr.Any) {
		rules = append(rules, &nftables.Rule{
			Table:    chain.Table,
			Chain:    chain,
			Exprs:    append(slices.Concat(matches...), &expr.Counter{}, &expr.Verdict{Kind: verdict}),
			UserData: userdata.AppendString(nil, userdata.TypeComment, comment),
		})
	}
	add("replies", expr.VerdictAccept, isReply())
	for _, own := range []netip.Prefix{e.Pods, e.Services} {
		add("to "+own.String(), expr.VerdictAccept, isIn(destinationOffset, own))
	}
	for _, denied := range e.Denied {
		add("deny "+denied.String(), expr.VerdictDrop, isIn(sourceOffset, e.Pods), isIn(destinationOffset, denied))
	}
	return rules
}

// isReply matches by direction, so a connection that a pod opened before the rules is cut too.
func isReply() []expr.Any {
	const established, related = expr.CtStateBitESTABLISHED, expr.CtStateBitRELATED
	none := make([]byte, 4)
	states := binaryutil.NativeEndian.PutUint32(established | related)
	return []expr.Any{
		&expr.Ct{Register: 1, Key: expr.CtKeySTATE},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: states, Xor: none},
		&expr.Cmp{Register: 1, Op: expr.CmpOpNeq, Data: none},
		&expr.Ct{Register: 1, Key: expr.CtKeyDIRECTION},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: []byte{1}},
	}
}

func isIn(offset uint32, network netip.Prefix) []expr.Any {
	mask := net.CIDRMask(network.Bits(), 32)
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: mask, Xor: make([]byte, 4)},
		&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: network.Addr().AsSlice()},
	}
}

// InForce reports whether the host has these rules and no others in the table.
func (e Egress) InForce() bool {
	chain := egressChain()
	have, _ := (&nftables.Conn{}).GetRules(chain.Table, chain) // With no table there are none.
	return slices.EqualFunc(have, e.rules(chain), func(a, b *nftables.Rule) bool {
		return bytes.Equal(a.UserData, b.UserData)
	})
}

// Set replaces the table in one transaction, or removes it if nothing is denied.
func (e Egress) Set() error {
	conn := &nftables.Conn{}
	chain := egressChain()
	conn.AddTable(chain.Table) // Only one that exists can be deleted.
	conn.DelTable(chain.Table)
	if len(e.Denied) > 0 {
		conn.AddTable(chain.Table)
		conn.AddChain(chain)
	}
	for _, rule := range e.rules(chain) {
		conn.AddRule(rule)
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("write the nftables table %s: %w", EgressTable, err)
	}
	return nil
}
