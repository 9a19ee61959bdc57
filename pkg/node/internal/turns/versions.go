package turns

import (
	"fmt"

	"golang.org/x/mod/semver"
)

// Versions are those of a bundle that limit an upgrade, in the form v1.34.3.
type Versions struct{ Kubernetes, Etcd string }

// SameMinor reports whether two versions differ only in their patch.
func SameMinor(a, b string) bool { return semver.MajorMinor(a) == semver.MajorMinor(b) }

// CheckStep refuses a step that upstream does not support.
func CheckStep(from, to Versions) error {
	if err := oneMinor("Kubernetes", from.Kubernetes, to.Kubernetes); err != nil {
		return err
	}
	if !semver.IsValid(from.Etcd) || !semver.IsValid(to.Etcd) {
		return nil
	}
	if err := oneMinor("etcd", from.Etcd, to.Etcd); err != nil {
		return err
	}
	floor := map[string]string{"v3.6": "v3.5.32", "v3.7": "v3.6.11"}[semver.MajorMinor(to.Etcd)]
	if !SameMinor(from.Etcd, to.Etcd) && semver.Compare(from.Etcd, floor) < 0 {
		return fmt.Errorf("etcd %s cannot go to %s; upgrade to a bundle with etcd %s or a later patch first", from.Etcd, to.Etcd, floor)
	}
	return nil
}

func oneMinor(what, from, to string) error {
	var major, minor int
	_, _ = fmt.Sscanf(from, "v%d.%d", &major, &minor) // A malformed version fails the comparison below.
	switch next := fmt.Sprintf("v%d.%d", major, minor+1); {
	case semver.Compare(to, from) < 0:
		return fmt.Errorf("%s %s to %s is a downgrade; to go back, restore a backup on reset nodes", what, from, to)
	case !SameMinor(from, to) && semver.MajorMinor(to) != next:
		return fmt.Errorf("%s %s to %s skips a minor version; upgrade to %s first", what, from, to, next)
	}
	return nil
}
