package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/readiness"
	mainrecord "github.com/kubeferry/kubeferry/pkg/node/internal/record"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// key is below the prefix that the agents watch.
const key = mainrecord.Prefix + "events"

// view is one reading of the record, and of the main cluster.
type view struct {
	client etcd.Client
	main   etcd.Cluster
	// text and stored are the record as it is in etcd, and record is that pruned.
	text   string
	stored record
	record
}

// read takes the record before the members, so that a change based on an older list of them is refused.
func read(ctx context.Context, s *session.Session) (*view, error) {
	c, err := s.Clients.Etcd()
	if err != nil {
		return nil, step.Unknown(err)
	}
	found, err := c.List(ctx, key)
	if err != nil {
		return nil, step.Unknown(err)
	}
	v := &view{client: c, text: found[""], stored: decode(found[""])}
	if v.main, err = c.Cluster(ctx); err != nil {
		return nil, step.Unknown(err)
	}
	if v.main.ID != s.State.Member.Cluster {
		return nil, step.Unknown(fmt.Errorf("this node has not joined etcd cluster %s", v.main.ID))
	}
	nodes, err := mainrecord.MembersKey.Get(ctx, c)
	v.record = v.stored.pruned(v.main, nodes)
	return v, err
}

// decode takes an unreadable record for none, so that it is written anew.
func decode(text string) (r record) {
	if json.Unmarshal([]byte(text), &r) != nil {
		return record{}
	}
	return r
}

func encode(r record) string {
	data, _ := json.Marshal(r) // It is a plain struct.
	return string(data)
}

// differs reports whether save would write.
func (v *view) differs(next record) bool { return encode(next) != v.text }

// save replaces the record, unless another node did so first. While the main etcd
// is full the old one stays in force, so a caller must act on what the view has afterwards.
func (v *view) save(ctx context.Context, next record) error {
	if !v.differs(next) {
		v.record = next
		return nil
	}
	next = next.after(v.stored, time.Now())
	err := v.client.Swap(ctx, key, v.text, encode(next))
	switch {
	case err == nil:
		v.text = encode(next)
		v.stored = next
		v.record = next
	case !errors.Is(err, etcd.ErrFull):
		return err
	case v.stored.Cluster == v.main.ID:
		v.record = v.stored
	}
	return nil
}

// serves says why the member at an address does not serve the cluster that is on record.
func (v *view) serves(ctx context.Context, address string) error {
	if err := v.client.Serves(ctx, etcd.Events(address)); err != nil {
		return err
	}
	status, err := v.client.Status(ctx, etcd.Events(address))
	if err == nil && status.Revision < v.Revision {
		return errors.New("it has yet to start on new data")
	}
	return err
}

// down returns the members that do not serve.
func (v *view) down(ctx context.Context) []member {
	return readiness.Down(ctx, v.Members, func(m member) error { return v.serves(ctx, m.Address) })
}

func (v *view) standing(ctx context.Context, s *session.Session) standing {
	return standing{
		pointed:   s.State.Events.Pointed,
		installed: s.State.Installed,
		formed:    len(v.Members) > 0,
		complete:  len(v.absent(v.main)) == 0,
		serves:    v.anyServes(ctx),
	}
}

// anyServes does not wait for a member whose host is away.
func (v *view) anyServes(ctx context.Context) bool {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	down := readiness.Down(ctx, v.Members, func(m member) error {
		err := v.serves(ctx, m.Address)
		if err == nil {
			enough()
		}
		return err
	})
	return len(down) < len(v.Members)
}
