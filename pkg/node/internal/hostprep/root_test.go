package hostprep

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheWrapperOfEtcdctlAddsOnlyWhatNobodyGave(t *testing.T) {
	dir := t.TempDir()
	for _, err := range []error{
		os.Mkdir(dir+"/etcd", 0o700),
		os.WriteFile(dir+"/etcd/peer.key", nil, 0o600),
		os.WriteFile(dir+"/wrapper", etcdctlWrapper("echo", dir+"/"), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		variable, args string
		adds           bool
	}{
		{"", "member list", true},
		{"ETCDCTL_API=3", "get / --keys-only --debug", true},
		{"", "put a -- --key", true},
		{"", "--endpoints https://e2:2379 member list", false},
		{"", "member list --cert=mine.crt", false},
		{"ETCDCTL_CACERT=mine.crt", "member list", false},
	} {
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{dir + "/wrapper"}, strings.Fields(c.args)...)...)
		cmd.Env = append(strings.Fields(c.variable), "PATH="+os.Getenv("PATH"))
		out, err := cmd.Output()
		added, kept := strings.CutSuffix(string(out), c.args+"\n")
		if err != nil || !kept || strings.Contains(added, "--key="+dir+"/etcd/peer.key") != c.adds {
			t.Errorf("%+v: got %q and %v", c, out, err)
		}
	}
}
