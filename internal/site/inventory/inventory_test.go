package inventory

import (
	"strings"
	"testing"
)

func TestRanges(t *testing.T) {
	for pattern, want := range map[string]string{
		"n[08:10]": "n08 n09 n10", "n[1:5:2].dc": "n1.dc n3.dc n5.dc", "h[a:c]": "ha hb hc", "r[:1]n[a:b]": "r0na r0nb r1na r1nb",
		"n[3:1]": "malformed", "n[a:9]": "malformed", "n[1": "malformed", "n[0:999][0:999]": "more than", "n[1:99999999999]": "more than",
	} {
		names, err := expand(pattern)
		if got := strings.Join(names, " "); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q and %v, want %s", pattern, got, err, want)
		}
	}
}

func TestErrorsNameTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"[all]\nn1 ansible_password=two hunter2\n": "line 2: word 3",
		"n1 a='hunter2\n":                          "line 1: a quote",
		"all:\n  host:\n    n1:\n":                 `group all has "host"`,
		"all:\n  hosts: [n1]\n":                    "line 2: expected names",
		"all: &a\n  children: *a\n":                "contains itself",
	} {
		err := newInventory().read([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[etcd:children]\nm\n[m]\nn[1:3]:22 ip=10.0.0.1 x='a b' # c\n[m:vars]\na = b\n")
	f.Add("all:\n  hosts: {n1: {ip: 10.0.0.1}}\n  children: {etcd: {hosts: {n1: }}}\n")
	f.Add("[a:children]\nb\n[b:children]\na\n[a]\nn1 ip={{ ip }}\n")
	f.Fuzz(func(t *testing.T, text string) {
		inv := newInventory()
		if inv.read([]byte(text)) != nil {
			return
		}
		inv.addKubesprayGroups()
		resolved := inv.Resolved()
		if len(inv.Hosts) > MaxHosts || len(resolved) != len(inv.Hosts) {
			t.Errorf("it has %d hosts", len(inv.Hosts))
		}
		for _, vars := range resolved {
			_, _ = Get[any](vars, "ip")
		}
	})
}
