package metrics

import (
	"fmt"
	"strings"
	"time"
)

// contentType is that of Prometheus' text format.
const contentType = "text/plain; version=0.0.4; charset=utf-8"

// gauge is a metric. Its name lacks the prefix.
type gauge struct{ name, help string }

// label is one of a sample's.
type label struct{ name, value string }

// page is metrics in the text format. The samples of one gauge must be added together.
type page struct {
	text []byte
	last gauge
}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (p *page) add(g gauge, value int64, labels ...label) {
	name := "kubeferry_" + g.name
	if g != p.last {
		p.last = g
		p.text = fmt.Appendf(p.text, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, g.help)
	}
	var pairs []string
	for _, l := range labels {
		pairs = append(pairs, l.name+`="`+escape.Replace(strings.ToValidUTF8(l.value, "?"))+`"`)
	}
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	p.text = fmt.Appendf(p.text, "%s %d\n", name, value)
}

func (p *page) addFlag(g gauge, holds bool, labels ...label) {
	var value int64
	if holds {
		value = 1
	}
	p.add(g, value, labels...)
}

// addTime gives 0 for the zero time.
func (p *page) addTime(g gauge, t time.Time, labels ...label) { p.add(g, max(0, t.Unix()), labels...) }
