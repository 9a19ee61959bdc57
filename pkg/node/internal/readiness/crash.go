package readiness

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubeferry/kubeferry/internal/ui"
)

// traceLines is how far back a panic's own line is looked for.
const traceLines = 200

// panicLine allows for the time and stream that come first in a container's log.
var panicLine = regexp.MustCompile(`(?m)^(\S+ stderr F )?(panic|fatal error): .*`)

var jsonLine = regexp.MustCompile(`(?m)^\{"level":.*\}$`)

// CrashLoop is the failure of a program that keeps exiting.
type CrashLoop struct{ Name, Log string }

func (c *CrashLoop) Error() string {
	return fmt.Sprintf("%s is crash-looping; its last log lines are\n%s", c.Name, c.Log)
}

// crashLog returns a log's last lines. After a panic those are only a stack trace, so the panic's line comes first.
func crashLog(log string) string {
	log = jsonLine.ReplaceAllStringFunc(log, inWords)
	last := ui.Tail(log, logLines)
	panics := panicLine.FindAllString(ui.Tail(log, traceLines), -1)
	if len(panics) == 0 || strings.Contains(last, panics[len(panics)-1]) {
		return last
	}
	return panics[len(panics)-1] + "\n...\n" + last
}

// inWords turns a line of etcd's log into its level, message and error. `journalctl` has the other fields.
func inWords(line string) string {
	var entry struct{ Level, Msg, Error string }
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Msg == "" {
		return line
	}
	return strings.TrimSuffix(entry.Level+": "+entry.Msg+": "+entry.Error, ": ")
}
