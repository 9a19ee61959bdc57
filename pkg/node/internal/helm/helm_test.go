package helm

import (
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/addon"
	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/addon/patch"
	"github.com/kubeferry/kubeferry/pkg/node/internal/inventory"
)

func TestAHistorySaysWhereToResumeAndWhereToGoBack(t *testing.T) {
	for _, c := range []struct {
		statuses                     string
		cameUp, unfinished, fallback int
	}{
		{"", 0, 0, 0},
		{"pending-install", 0, 1, 0},
		{"deployed", 0, 0, 0},
		{"deployed pending-upgrade", 1, 1, 1},
		{"superseded deployed", 1, 0, 1},
		{"deployed failed pending-rollback", 1, 1, 1},
		{"superseded uninstalling", 2, 1, 1},
		{"failed failed", 2, 0, 0},
	} {
		var h History
		for i, status := range strings.Fields(c.statuses) {
			h = append(h, Revision{Number: i + 1, Status: status})
		}
		unfinished, fallback := len(h.Unfinished()), h.Fallback(c.cameUp)
		if unfinished != c.unfinished || fallback != c.fallback {
			t.Errorf("%+v: %d are unfinished, and the fallback is %d", c, unfinished, fallback)
		}
	}
}

const rendered = `apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: password}
stringData: {number: "0123", word: "no"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: 5, helm.sh/hook-delete-policy: hook-succeeded}
spec: {template: {spec: {containers: [{name: a, image: "example.com/shop:1", imagePullPolicy: Always}]}}}
`

func finishing(site addon.Site) Finishing {
	stored := addon.Stored{Name: "shop", Namespace: "shop", Helm: &addon.Helm{}}
	return Finishing{Addon: stored, Site: site, Bundled: addon.Bundled{"example.com/shop:1"}}
}

func TestHelmGetsFinishedObjects(t *testing.T) {
	text, err := finishing(addon.Site{}).finish(rendered)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"helm.sh/resource-policy: keep", `number: "0123"`, `word: "no"`, `helm.sh/hook-weight: "5"`,
		"hook-succeeded,before-hook-creation", "imagePullPolicy: IfNotPresent",
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	all, err := charts.Parse(string(text))
	entries := inventory.EntriesOf(addon.Parts{Release: all}, "shop")
	if err != nil || len(entries) != 2 || entries[0].Keep {
		t.Errorf("got %+v and %v; want no namespace, and a Secret that pruning may delete", entries, err)
	}
}

func TestWhatHelmRendersIsCheckedBeforeItIsApplied(t *testing.T) {
	unchanged := patch.ObjectPatch{Target: patch.Target{Kind: "Secret"}, Merge: map[string]any{"type": nil}}
	_, err := finishing(addon.Site{Patches: []patch.ObjectPatch{unchanged}}).finish(rendered)
	if err == nil || !strings.Contains(err.Error(), "site patch 1, for Secret: it changes nothing") {
		t.Errorf("got %v, want the patch refused", err)
	}
	_, err = finishing(addon.Site{}).finish(strings.Replace(rendered, "shop:1", "shop:2", 1))
	if err == nil || !strings.Contains(err.Error(), "the bundle lacks image example.com/shop:2") {
		t.Errorf("got %v, want the image named", err)
	}
}
