package audit

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// setting finds one of the values that a process runs with. Evidence shows only what a setting has
// picked out, and never a whole command line, environment or file, any of which may hold a secret.
type setting func(*process) (value, error)

// value is what a setting is, with a sentence that says so and names the source.
type value struct{ text, evidence string }

func stated(source, text string) value { return value{text, source + " is " + cmp.Or(text, "empty")} }

func unset(source, usual string) value {
	if usual == "" {
		return value{"", source + " is not set"}
	}
	return value{usual, source + " is not set, so it is " + usual}
}

// flag is one that is empty by default.
func flag(name string) setting { return flagOr(name, "") }

// flagOr is a flag with a default. The last of several counts.
func flagOr(name, usual string) setting {
	return func(p *process) (value, error) {
		variable := etcdVariable(name)
		switch {
		case p.program == etcd && p.config != nil:
			return value{}, p.config.unknown
		case len(p.flags[name]) > 0:
			return stated("--"+name, p.flags.last(name)), nil
		case p.variables[variable] != "":
			return stated(variable, p.variables[variable]), nil
		}
		return unset("--"+name, usual), nil
	}
}

// list is a flag whose repeats add up.
func list(name string) setting {
	return func(p *process) (value, error) {
		if len(p.flags[name]) == 0 {
			return unset("--"+name, ""), nil
		}
		return stated("--"+name, strings.Join(items(strings.Join(p.flags[name], ",")), ",")), nil
	}
}

// flagOrField is a setting of the kubelet, whose flags win over its configuration file.
func flagOrField(name, field, usual string) setting {
	return func(p *process) (value, error) {
		if len(p.flags[name]) > 0 {
			return flag(name)(p)
		}
		return p.config.get(field, usual)
	}
}

// fieldOrFlag is a setting of the scheduler or kube-proxy, which ignore the flag if they have a configuration file.
func fieldOrFlag(field, name, usual string) setting {
	return func(p *process) (value, error) {
		if p.config != nil {
			return p.config.get(field, usual)
		}
		return flagOr(name, usual)(p)
	}
}

// betaGate is a feature gate that is on by default, and that AllBeta switches too.
func betaGate(name string) setting {
	return func(p *process) (value, error) {
		for _, gate := range []string{name, "AllBeta"} {
			for _, entry := range slices.Backward(items(strings.Join(p.flags["feature-gates"], ","))) {
				if text, found := strings.CutPrefix(strings.TrimPrefix(entry, "kube:"), gate+"="); found {
					return stated(gate+" in --feature-gates", text), nil
				}
			}
			if p.config == nil {
				continue
			}
			if v, err := p.config.get("featureGates."+gate, ""); err != nil || v.text != "" {
				return v, err
			}
		}
		return unset("the feature gate "+name, "true"), nil
	}
}

// rule is what the benchmark asks of a value.
type rule struct {
	asksFor string
	holds   func(text string) bool
}

var (
	isSet      = rule{"a value", func(text string) bool { return text != "" }}
	isUnset    = rule{"none", func(text string) bool { return text == "" }}
	isTrue     = is(true)
	isFalse    = is(false)
	isLoopback = rule{"a loopback address", func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err == nil && address.IsLoopback()
	}}
)

// is takes every spelling that the programs do, such as 0, f and FALSE.
func is(want bool) rule {
	return rule{strconv.FormatBool(want), func(text string) bool {
		have, err := strconv.ParseBool(text)
		return err == nil && have == want
	}}
}

func atLeast(least int64) rule {
	return rule{fmt.Sprintf("%d or more", least), func(text string) bool {
		have, err := strconv.ParseInt(text, 0, 64) // As in a flag, 030 is 24.
		return err == nil && have >= least
	}}
}

func includes(item string) rule {
	return rule{"a list with " + item, func(text string) bool { return slices.Contains(items(text), item) }}
}

func excludes(item string) rule {
	return rule{"no " + item, func(text string) bool { return !slices.Contains(items(text), item) }}
}

// needs holds some settings of a program to a rule.
func (of program) needs(r rule, settings ...setting) check {
	return of.each(func(_ *observation, p *process) (findings []finding) {
		for _, s := range settings {
			switch v, err := s(p); {
			case err != nil:
				findings = append(findings, unknown(err))
			case r.holds(v.text):
				findings = append(findings, passed(v.evidence))
			default:
				findings = append(findings, finding{Fail, v.evidence + asksFor + r.asksFor, of.correctIt()})
			}
		}
		return findings
	})
}

// asksFor joins what was found to what should have been.
const asksFor = "; the benchmark asks for "

// shows gives some settings as evidence for a person to judge.
func (of program) shows(settings ...setting) check {
	return of.needs(rule{holds: func(string) bool { return true }}, settings...)
}
