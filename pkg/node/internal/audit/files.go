package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/internal/node/step"
)

// fileRule is what the benchmark asks of a file or folder.
type fileRule func(*observation, entry) finding

func quoted(name string) string { return shellquote.Join(name) }

// modeAtMost allows no bit beyond some.
func modeAtMost(allowed uint32) fileRule {
	return func(_ *observation, e entry) finding {
		mode := octal(e.Mode)
		evidence := fmt.Sprintf("%s has mode %03o", e.path, mode)
		if mode&^allowed == 0 {
			return passed(evidence)
		}
		fixed := fmt.Sprintf("%o", allowed)
		if mode > 0o777 {
			fixed = "00" + fixed // With fewer digits, chmod leaves a folder's set-group-ID bit.
		}
		return finding{
			Fail,
			fmt.Sprintf("%s%s%o or stricter", evidence, asksFor, allowed),
			fmt.Sprintf("run `chmod %s %s`", fixed, quoted(e.path)),
		}
	}
}

// octal returns a mode as stat prints it.
func octal(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for special, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&special != 0 {
			bits |= bit
		}
	}
	return bits
}

// ownedBy asks for the user and the group of a name.
func ownedBy(name string) fileRule {
	want := name + ":" + name
	return func(o *observation, e entry) finding {
		have := o.owners.name("passwd", e.User) + ":" + o.owners.name("group", e.Group)
		evidence := e.path + " belongs to " + have
		if have == want {
			return passed(evidence)
		}
		return finding{Fail, evidence + asksFor + want, fmt.Sprintf("run `chown %s %s`", want, quoted(e.path))}
	}
}

func (r fileRule) at(o *observation, name string) finding {
	e, err := o.disk.stat(name)
	if err != nil {
		return unknown(step.Advise(err, "run `nodeinstall repair`"))
	}
	return r(o, e)
}

// file holds a file that must exist to a rule.
func file(name string, r fileRule) check {
	return func(o *observation) []finding { return []finding{r.at(o, name)} }
}

// optionalFiles holds those that exist to a rule.
func optionalFiles(r fileRule, names ...string) check {
	return func(o *observation) (findings []finding) {
		for _, name := range names {
			if _, err := o.disk.stat(name); errors.Is(err, fs.ErrNotExist) {
				findings = append(findings, passed(name+" does not exist"))
			} else {
				findings = append(findings, r.at(o, name))
			}
		}
		return findings
	}
}

// tree holds a folder and all in it to a rule.
func tree(folder string, r fileRule) check {
	return entriesIn(folder, "files and folders", func(entry) bool { return true }, r)
}

// filesIn holds the files below a folder whose names match a pattern to a rule.
func filesIn(folder, pattern string, r fileRule) check {
	return entriesIn(folder, "files named "+pattern, func(e entry) bool {
		matches, _ := path.Match(pattern, path.Base(e.path)) // The patterns are constants.
		return matches && !e.Mode.IsDir()
	}, r)
}

// entriesIn names only the entries that break the rule, as there may be hundreds.
func entriesIn(folder, kind string, counts func(entry) bool, r fileRule) check {
	return func(o *observation) (findings []finding) {
		entries, err := o.disk.walk(folder)
		if err != nil {
			return []finding{unknown(err)}
		}
		entries = slices.DeleteFunc(entries, func(e entry) bool { return !counts(e) })
		for _, e := range entries {
			if f := r(o, e); f.verdict != Pass {
				findings = append(findings, f)
			}
		}
		good := len(entries) - len(findings)
		return append(findings, passed(fmt.Sprintf("%s: %d of %d %s comply", folder, good, len(entries), kind)))
	}
}

// names holds the files that some settings of a program name to a rule.
func (of program) names(r fileRule, settings ...setting) check {
	return of.each(func(o *observation, p *process) (findings []finding) {
		for _, s := range settings {
			switch v, err := s(p); {
			case err != nil:
				findings = append(findings, unknown(err))
			case v.text == "":
				findings = append(findings, passed(v.evidence))
			default:
				findings = append(findings, r.namedBy(o, p, v.text))
			}
		}
		return findings
	})
}

// namedBy prefers the host's file. A pod that mounts one file keeps the old one, which has
// no name on the disk any more, after `repair` has replaced it.
func (r fileRule) namedBy(o *observation, p *process, name string) finding {
	e, err := o.disk.stat(p.view.absolute(name))
	if errors.Is(err, fs.ErrNotExist) {
		e, err = p.view.stat(name)
	}
	if err != nil {
		return unknown(step.Advise(err, "run `nodeinstall repair`"))
	}
	return r(o, e)
}

// unitFiles holds the files of a program's units to a rule, whether it runs or not.
func (of program) unitFiles(r fileRule) check {
	return func(o *observation) (findings []finding) {
		for _, p := range o.processesOf(of) {
			if p.state.File == "" {
				findings = append(findings, unknown(fmt.Errorf("systemd names no file for %s", p.unit)))
				continue
			}
			findings = append(findings, r.at(o, p.state.File))
			for _, dropIn := range p.state.DropIns {
				if path.Base(path.Dir(dropIn)) == p.unit+".d" { // Some distributions have drop-ins for all services.
					findings = append(findings, r.at(o, dropIn))
				}
			}
		}
		return findings
	}
}
