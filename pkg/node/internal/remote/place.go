package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/kubeferry/kubeferry/internal/addon/values"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/node/internal/apps"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// Draft is a command, before it is an order. Its bundle is the session's source.
type Draft struct {
	orders.Request
	AllKits    map[string]*session.Kit
	SiteValues map[string]values.Values
}

// Proposal is a draft that the cluster would take.
type Proposal struct {
	orders.Order
	// Placed is true if the same order is running, and this node holds all that it needs.
	Placed bool
	// Off are the nodes that do not answer, and will catch up.
	Off      []string
	handouts map[string][]byte
}

const ifBusy = "follow it with `nodeinstall cluster wait`, or stop it with `nodeinstall cluster cancel`"

// Propose refuses a draft that cannot work, and changes nothing. The session must be a dry run.
func Propose(ctx context.Context, s *session.Session, d Draft) (p Proposal, err error) {
	if !s.Kit.Cluster.AllowsRemoteOperations() {
		return p, fmt.Errorf("%s cannot start an operation, as %w", s.Kit.Node.Name, errSwitchedOff)
	}
	book, err := readBook(ctx, s)
	if err != nil {
		return p, err
	}
	p.Nodes = book.Latest().Nodes
	if book.Latest().State != orders.Running {
		p.Nodes = Participants(ctx, s)
	}
	if err := p.complete(s, book, d); err != nil {
		return p, err
	}
	if latest := book.Latest(); latest.State == orders.Running && latest.Same(p.Request) {
		p.Order = latest
		p.Placed = p.isHeldBy(s)
		return p, nil
	}
	if err := book.Admits(p.Request); err != nil {
		return p, step.Advise(err, ifBusy)
	}
	if p.Off, err = checkNodes(ctx, s, p.Order); err != nil {
		return p, err
	}
	return p, p.preview(ctx, s, book)
}

func readBook(ctx context.Context, s *session.Session) (orders.Book, error) {
	book, err := session.Ask(ctx, s, "etcd", record.ReadBook)
	if err != nil {
		return book, step.Advise(fmt.Errorf("read the cluster's orders: %w", err), "run `nodeinstall status` here")
	}
	return book, nil
}

// complete fills in the request from the source, the kits and the values.
func (p *Proposal) complete(s *session.Session, book orders.Book, d Draft) error {
	p.Request = d.Request
	p.handouts = map[string][]byte{}
	if source := s.Bundles.Source; source != nil {
		p.Name = source.Contents.Name
		p.Bundle = source.Digest()
		if p.Kind == orders.Load && source.Contents.Kubernetes != "" {
			return fmt.Errorf("bundle %s holds Kubernetes; give it to `nodeinstall cluster upgrade`", p.Name)
		}
	}
	if len(d.SiteValues) > 0 {
		data, err := json.Marshal(d.SiteValues)
		if err != nil {
			return err
		}
		p.handouts[orders.ValuesOwner] = data
		p.Values = digest.FromBytes(data)
	}
	if p.IsUpgrade() {
		if err := p.chooseRelease(s, book); err != nil {
			return err
		}
	}
	if d.AllKits == nil {
		return nil
	}
	return p.chooseKits(s, d.AllKits)
}

func (p *Proposal) chooseRelease(s *session.Session, book orders.Book) error {
	if p.Kind == orders.Upgrade {
		if s.Bundles.Source.Contents.Kubernetes == "" {
			return fmt.Errorf("bundle %s has no Kubernetes; give it to `nodeinstall cluster load`", p.Name)
		}
		p.Release = s.Bundles.Release(p.Bundle)
		return nil
	}
	p.Release = s.Bundles.Release(s.State.Target)
	if last := book.About(p.Subject()); p.Release == "" && last.State != orders.Done {
		p.Release = last.Release
	}
	if p.Release == "" {
		return step.Advise(errors.New("this control plane knows of no unfinished upgrade"),
			"`nodeinstall cluster status` shows whether any node has one")
	}
	return nil
}

// chooseKits takes only those of the cluster's nodes. A removed one must not get a new certificate.
func (p *Proposal) chooseKits(s *session.Session, all map[string]*session.Kit) error {
	p.Kits = map[string]digest.Digest{}
	own := all[s.Kit.Node.Name]
	if own == nil {
		return step.Advise(fmt.Errorf("there is no kit for this node, %s", s.Kit.Node.Name),
			"give the folder of all kits, such as site/kits")
	}
	for _, n := range p.Nodes {
		k := all[n.Name]
		switch {
		case k == nil:
			return step.Advise(fmt.Errorf("there is no kit for %s, which is in the cluster", n.Name),
				"give the folder of all kits; only if you have taken %s out of cluster.yaml for good, remove it first", n.Name)
		case k.Site.ID != own.Site.ID || k.Site.Generation != own.Site.Generation:
			return step.Advise(
				fmt.Errorf("the kit of %s is of generation %d (site %s), and that of %s of generation %d (site %s)",
					n.Name, k.Site.Generation, k.Site.ID, own.Node.Name, own.Site.Generation, own.Site.ID),
				"copy the site folder's kits again")
		}
		p.handouts[n.Name] = k.Raw
		p.Kits[n.Name] = digest.FromBytes(k.Raw)
		p.Generation = k.Site.Generation
	}
	return nil
}

func (p *Proposal) isHeldBy(s *session.Session) bool {
	for owner, d := range p.Handouts() {
		if !s.Host.Exists(session.HandoutFile(owner, d)) {
			return false
		}
	}
	return p.Bundle == "" || s.State.Offered == p.Bundle && s.Bundles.Holds(p.Bundle)
}

// preview is this node's own part, run dry. It refuses what the command for one node would.
func (p *Proposal) preview(ctx context.Context, s *session.Session, book orders.Book) error {
	a := orders.Assignment{Request: p.Request, Task: orders.Lead}
	if p.Kind == orders.Abort && isAtRest(s, a) {
		return nil
	}
	err := task{Assignment: a, s: s, unsaved: p.handouts}.run(ctx)
	if errors.Is(err, apps.ErrUnknown) && book.About(p.Subject()).ID != "" { // A failed load leaves it on the workers.
		return nil
	}
	return err
}

// Place has this control plane hold what a proposal needs, and then puts it in the book. It returns the order's ID.
func Place(ctx context.Context, s *session.Session, p Proposal) (id string, err error) {
	if source := s.Bundles.Source; source != nil && source.Digest() != p.Bundle {
		return "", errors.New("the bundle has changed while it was read; run the same command again")
	}
	t := task{Assignment: orders.Assignment{Request: p.Request}, s: s, unsaved: p.handouts}
	if err := t.keepCopies(ctx); err != nil {
		return "", err
	}
	err = s.Run.Until(ctx, step.Wait{For: "etcd to record the command", Probe: func(ctx context.Context) error {
		book, err := record.ChangeBook(ctx, s, func(book orders.Book) (orders.Book, error) {
			if err := book.Admits(p.Request); err != nil {
				return book, step.Fatal(step.Advise(err, ifBusy))
			}
			return book.Place(p.Request, p.Nodes), nil
		})
		id = book.Latest().ID
		return err
	}})
	return id, err
}

// Cancel ends the running order, if there is one. It returns the latest order.
func Cancel(ctx context.Context, s *session.Session) (latest orders.Order, err error) {
	err = s.Run.Until(ctx, step.Wait{For: "etcd to cancel the command", Probe: func(ctx context.Context) error {
		book, err := record.ChangeBook(ctx, s, func(book orders.Book) (orders.Book, error) {
			return book.Cancel(), nil
		})
		latest = book.Latest()
		return err
	}})
	return latest, err
}

// Supersede takes back the finished order about an application that a user changes by hand on a control
// plane. Otherwise a node that joins later would catch up on the older version.
func Supersede(ctx context.Context, s *session.Session, name string) {
	subject := orders.Request{Kind: orders.Load, Name: name}.Subject()
	if s.Run.DryRun || s.Kit == nil || !s.Kit.Node.Has(cluster.ControlPlane) || !s.Host.Exists(session.AssignmentsFile) {
		return
	}
	withdraw := step.Wait{For: "etcd", Limit: retryAfter, Probe: func(ctx context.Context) error {
		_, err := record.ChangeBook(ctx, s, func(book orders.Book) (orders.Book, error) {
			return book.Withdraw(subject), nil
		})
		return err
	}}
	if s.Run.Until(ctx, withdraw) != nil {
		s.Out.Linef("note: etcd does not answer, so nodes may still catch up on an earlier `cluster load` or "+
			"`cluster unload` of %s; run the same command again later", name)
	}
}

func isListed(nodes []cluster.Node, name string) bool {
	return slices.ContainsFunc(nodes, membership.Named(name))
}
