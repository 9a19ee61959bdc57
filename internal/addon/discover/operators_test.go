package discover

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryCoveredVersionGivesAllItsImages(t *testing.T) {
	for _, op := range knownOperators() {
		if op.Name == "" || op.Image == "" || op.Source == "" || len(op.Starts)+len(op.Gaps) == 0 {
			t.Errorf("the entry %q needs a name, an image, a source, and starts or gaps", op.Name)
		}
		seen := map[string]bool{}
		for _, r := range op.Releases {
			for _, version := range r.Versions {
				guesses, warnings := imagesAndWarnings(parseObjects(t, pod("copy.example/"+op.Image+":"+version, "")), nil)
				if len(guesses) != len(op.Starts) || warnings != nil || seen[version] {
					t.Errorf("%s %s: got %v and %q, want %d images, from one release",
						op.Name, version, guesses, warnings, len(op.Starts))
				}
				seen[version] = true
			}
		}
	}
}

func TestOperators(t *testing.T) {
	const (
		cluster = "{apiVersion: ceph.rook.io/v1, kind: CephCluster, metadata: {name: c}, spec: "
		policy  = "{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: c}, spec: {driver: " +
			"{repository: a.example, image: driver, "
		role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, " +
			"rules: [{apiGroups: [apps], resources: [statefulsets], verbs: "
	)
	for name, c := range map[string]struct {
		objects []string
		charts  []Chart
		images  []string
		warning string
	}{
		"covered": {objects: []string{pod("rook/ceph:v1.20.6", "")}, images: []string{"quay.io/ceph/ceph:v20.2.4"}},
		"by its chart's version": {
			objects: []string{pod("rook/ceph@"+sum, "")},
			charts:  []Chart{{Name: "rook-ceph", AppVersion: "1.20.6"}},
			images:  []string{"quay.io/ceph/ceph:v20.2.4"},
		},
		"not covered": {
			objects: []string{pod("rook/ceph:v9.0.0", "")},
			warning: "Rook v9.0.0 starts quay.io/ceph/ceph, and kubeferry does not know the tags",
		},
		"no version": {objects: []string{pod("rook/ceph@"+sum, "")}, warning: "does not know the tags"},
		"the resource names its own": {
			objects: []string{pod("rook/ceph:v9.0.0", ""), cluster + "{cephVersion: {image: 'a.example/ceph:v1'}}}"},
			images:  []string{"a.example/ceph:v1"},
		},
		"one resource of two names its own": {
			objects: []string{
				pod("rook/ceph:v1.20.6", ""), cluster + "{cephVersion: {image: 'a.example/ceph:v1'}}}", cluster + "{}}",
			},
			images: []string{"a.example/ceph:v1", "quay.io/ceph/ceph:v20.2.4"},
		},
		"a tag that the site completes": {
			objects: []string{policy + "version: '5.1', manager: {image: 'a.example/manager:v1'}}}}"},
			images:  []string{"a.example/manager:v1"},
			warning: "as in a.example/driver:5.1-ubuntu24.04",
		},
		"the same, rendered twice": {
			objects: []string{policy + "version: '5.1'}}}", policy + "version: '5.1'}}}"},
			warning: "as in a.example/driver:5.1-ubuntu24.04",
		},
		"a digest is complete": {
			objects: []string{policy + "version: '" + sum + "'}}}"},
			images:  []string{"a.example/driver@" + sum},
		},
		"a gap that is switched off": {objects: []string{policy + "version: '5.1', enabled: false}}}"}},
		"unknown": {
			objects: []string{pod("a.example/db-operator:v1", ""), role + "[create]}]}"},
			warning: "a.example/db-operator is an operator that kubeferry does not know",
		},
		"unknown, and may start nothing": {objects: []string{pod("a.example/db-operator:v1", ""), role + "[get]}]}"}},
	} {
		t.Run(name, func(t *testing.T) {
			guesses, warnings := imagesAndWarnings(parseObjects(t, c.objects...), c.charts)
			if got := refs(guesses); !slices.Equal(got, c.images) {
				t.Errorf("got the images %q, want %q", got, c.images)
			}
			if got := strings.Join(warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("got the warnings %q, want %q", got, c.warning)
			}
		})
	}
}
