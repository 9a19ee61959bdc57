package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

type advised struct {
	cause error
	next  string
}

func (a advised) Error() string { return a.cause.Error() + "\n" + a.next }

func (a advised) Unwrap() error { return a.cause }

// Advise adds to an error, on a line of its own, what the operator should do next.
func Advise(cause error, format string, args ...any) error {
	return advised{cause, fmt.Sprintf(format, args...)}
}

type unknown struct{ error }

func (u unknown) Unwrap() error { return u.error }

// Unknown marks an error as a failure to find out, which says nothing of what was asked about.
func Unknown(err error) error {
	if err == nil {
		return nil
	}
	return unknown{err}
}

// ChangeOf words a check's error as a finding.
func ChangeOf(err error) Change {
	change := Change{What: err.Error()}
	_, change.Unknown = errors.AsType[unknown](err)
	if a, has := errors.AsType[advised](err); has {
		change.What = strings.Replace(change.What, "\n"+a.next, "", 1)
		change.Next = a.next
	}
	return change
}

// withoutAdvice words an error, and all that are joined in it, by their causes alone.
func withoutAdvice(err error) string {
	text := err.Error()
	for pending := []error{err}; len(pending) > 0; pending = pending[1:] {
		if a, has := errors.AsType[advised](pending[0]); has {
			text = strings.Replace(text, "\n"+a.next, "", 1)
		}
		if joined, is := pending[0].(interface{ Unwrap() []error }); is {
			pending = append(pending, joined.Unwrap()...)
		}
	}
	return text
}

// NextSteps returns the findings' advice, each piece once.
func NextSteps(changes []Change) []string {
	var lines []string
	for _, c := range changes {
		if c.Next != "" && !slices.Contains(lines, c.Next) {
			lines = append(lines, c.Next)
		}
	}
	return lines
}

// Err is the inverse of ChangeOf, for several findings: first all of them, then their advice. It is nil for none.
func Err(changes []Change) error {
	var errs []error
	for _, c := range changes {
		errs = append(errs, errors.New(c.What))
	}
	next := NextSteps(changes)
	if len(next) == 0 {
		return errors.Join(errs...)
	}
	return Advise(errors.Join(errs...), "%s", strings.Join(next, "\n"))
}
