package remote

import (
	"fmt"
	"io"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

// output sends a task's progress to the journal, and keeps the latest for the bundle service to show.
type output struct {
	files disk.FS
	log   io.Writer
	order string
	// postponed is what stays on show once the task is put off.
	postponed string
}

// Write takes one message a call, as a ui.Printer makes them.
func (o *output) Write(message []byte) (int, error) {
	session.SaveActivity(o.files, orders.Activity{Working: o.order, Line: oneLine(string(message))})
	return o.log.Write(message)
}

func (o *output) postpone(cause error) {
	o.postponed = "waiting: " + oneLine(cause.Error())
	fmt.Fprintln(o.log, o.postponed)
}

func (o *output) close() { session.SaveActivity(o.files, orders.Activity{Line: o.postponed}) }

func oneLine(text string) string {
	var parts []string
	for line := range strings.Lines(text) {
		parts = append(parts, strings.TrimSpace(line))
	}
	return strings.Join(parts, "; ")
}
