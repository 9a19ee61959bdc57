package record

import (
	"context"
	"encoding/json"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/membership"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// Key is a value in etcd, stored as JSON. The zero value stands for none.
type Key[T any] string

// Prefix starts every key of kubeferry's.
const Prefix = "/kubeferry/"

// The keys that every server reads.
const (
	// MembersKey is where membership changes. The ConfigMap has a copy, for the workers.
	MembersKey Key[membership.Members] = "/kubeferry/members"
	// ReleaseKey is a copy of the ConfigMap's release, for servers that have not joined yet.
	ReleaseKey Key[Release]      = "/kubeferry/release"
	OriginKey  Key[state.Origin] = "/kubeferry/origin"
)

func (k Key[T]) read(ctx context.Context, c etcd.Client) (value T, stored string, err error) {
	found, err := c.List(ctx, string(k))
	if err != nil {
		return value, "", step.Unknown(err)
	}
	return decode[T](found[""]), found[""], nil
}

// decode takes an unreadable value for none, so that it is written anew.
func decode[T any](text string) (value T) {
	if json.Unmarshal([]byte(text), &value) != nil {
		var none T
		return none
	}
	return value
}

func encode(value any) string {
	data, _ := json.Marshal(value) // Only plain structs come here.
	return string(data)
}

// Get returns the value.
func (k Key[T]) Get(ctx context.Context, c etcd.Client) (T, error) {
	value, _, err := k.read(ctx, c)
	return value, err
}

// Update changes the value, unless another node did so first. With dry, it only reports that it would.
func (k Key[T]) Update(ctx context.Context, c etcd.Client, dry bool, change func(T) T) (T, error) {
	value, stored, err := k.read(ctx, c)
	if err != nil {
		return value, err
	}
	value = change(value)
	switch text := encode(value); {
	case text == stored:
		return value, nil
	case dry:
		return value, errOutOfDate
	default:
		return value, c.Swap(ctx, string(k), stored, text)
	}
}

// Set is Update with a fixed value. It writes nothing if nothing changes, so it works while etcd is full.
func (k Key[T]) Set(ctx context.Context, c etcd.Client, dry bool, value T) error {
	_, err := k.Update(ctx, c, dry, func(T) T { return value })
	return err
}

// Folder is a value for each node, in etcd.
type Folder[T any] string

// Key returns one node's.
func (f Folder[T]) Key(node string) Key[T] { return Key[T](string(f) + node) }

// All returns every node's.
func (f Folder[T]) All(ctx context.Context, c etcd.Client) (map[string]T, error) {
	found, err := c.List(ctx, string(f))
	values := map[string]T{}
	for node, text := range found {
		values[node] = decode[T](text)
	}
	return values, step.Unknown(err)
}

// Delete removes one node's.
func (f Folder[T]) Delete(ctx context.Context, c etcd.Client, node string) error {
	return c.Delete(ctx, string(f)+node)
}

// Trial says that a server has restarted a component with a new kit, and has not seen it healthy.
type Trial struct {
	Generation int    `json:"generation"`
	Component  string `json:"component"`
	// Failed is true once the server has given up.
	Failed bool `json:"failed,omitempty"`
}

// Trials are written before the restart, so that a crash does not hide one.
const Trials Folder[Trial] = "/kubeferry/trials/"
