package audit

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host"
)

// owners names users and groups.
type owners struct {
	host host.Host
	// ask looks beyond the files in /etc, as the user etcd may be in a site's directory.
	ask   func(database, id string) string
	known map[[2]string]string
}

func newOwners(ctx context.Context, h host.Host) *owners {
	ask := func(database, id string) string {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		out, _ := h.Run(ctx, "getent", database, id) // It fails for a number that has no name.
		return string(out)
	}
	return &owners{host: h, ask: ask, known: map[[2]string]string{}}
}

// name returns that of a number in "passwd" or "group", or else the number.
func (o *owners) name(database string, number int) string {
	if number == 0 {
		return "root"
	}
	id := strconv.Itoa(number)
	key := [2]string{database, id}
	if o.known[key] == "" {
		o.known[key] = nameIn(o.host.Text(o.host.Files.Resolve("/etc/"+database)), id)
	}
	if o.known[key] == "" {
		o.known[key] = cmp.Or(nameIn(o.ask(database, id), id), id)
	}
	return o.known[key]
}

func nameIn(database, id string) string {
	for line := range strings.Lines(database) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[2] == id {
			return fields[0]
		}
	}
	return ""
}
