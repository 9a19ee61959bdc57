package site

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubeferry/kubeferry/internal/atomicfile"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

func names(dir string) []string { return slices.Sorted(maps.Keys(filesIn(dir))) }

func TestFoundersNeverChange(t *testing.T) {
	dir := newSite(t)
	c := parse("")
	c.Nodes[0].Name = "e2"
	must(Create(t.Context(), c, Options{Dir: dir}))
	if got := kitOf(dir, "e2").Site.Founders; !slices.Equal(got, []string{"e1"}) {
		t.Errorf("the founders are %v", got)
	}
}

func TestCreateChecksThePatchesOfAnyCluster(t *testing.T) {
	c := parse("")
	c.KubeProxy.Config = cluster.Patch{"conntrack": cluster.Patch{"maxPerCor": 0}}
	_, err := Create(t.Context(), c, Options{Dir: t.TempDir()})
	wantError(t, err, `did you mean "maxPerCore"?`)
}

func TestAnOldFolderRotatesWithItsTyposAndWithoutItsStrayKey(t *testing.T) {
	dir := newSite(t)
	rotateTo(t, dir, 1)
	ca := must(pki.NewAuthority("registry"))
	c := parse("kubelet: {config: {maxPod: 200}}")
	c.Registries = []cluster.Registry{{Host: "r.example.com", CA: string(ca.Cert) + string(ca.Key)}}
	s := must(loadSecrets(dir, seal.Keys{}))
	s.files[clusterFile] = must(c.Marshal())
	must(0, atomicfile.Fill(dir+"/"+secretsFile, 0o600, s.write))

	if result := rotateTo(t, dir, 1); result.Generation != s.Site.Generation {
		t.Errorf("a repeat gave generation %d, want %d", result.Generation, s.Site.Generation)
	}
	if kitOf(dir, "w1").Cluster.Kubelet.Config["maxPod"] == nil {
		t.Error("the stored settings changed")
	}
	c.Kubelet.Config = nil
	created := t.TempDir()
	must(Create(t.Context(), c, Options{Dir: created}))
	keyLine := strings.Split(string(ca.Key), "\n")[2]
	for _, folder := range []string{dir, created} {
		for path, data := range filesIn(folder) {
			if strings.Contains(data, keyLine) {
				t.Errorf("%s holds the registry's private key", path)
			}
		}
	}
}

func TestARerunRemovesWhatAKilledRunLeft(t *testing.T) {
	dir := newSite(t)
	rotateTo(t, dir, 1)
	want := names(dir)
	for _, name := range []string{secretsFile, kubeconfigFile,
		"kits/cp1.kit", "kits/gone.kit", "rotation/stage-1/w1.kit"} {
		must(0, must(atomicfile.Create(filepath.Join(dir, name), 0o600)).Close())
	}
	must(Create(t.Context(), parse(""), Options{Dir: dir}))
	if got := names(dir); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestAFolderWithUpperCaseNamesIsTheSameSite(t *testing.T) {
	original := t.TempDir()
	must(Create(t.Context(), parse(secondWorker), Options{Dir: original}))
	id := rotateTo(t, original, 1).ID
	dir := t.TempDir()
	for path, data := range filesIn(original) {
		path = filepath.Join(dir, strings.ToUpper(path))
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		write(path, []byte(data))
	}
	want := slices.DeleteFunc(names(dir), func(name string) bool { return strings.HasSuffix(name, "W2.KIT") })
	before := read(dir + "/KITS/CP1.KIT")

	result := must(Create(t.Context(), parse(""), Options{Dir: dir}))
	if result.Created || result.ID != id || bytes.Equal(before, read(dir+"/KITS/CP1.KIT")) {
		t.Errorf("got %+v", result)
	}
	if got := names(dir); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}

	write(dir+"/"+secretsFile, read(newSite(t)+"/"+secretsFile))
	_, err := Create(t.Context(), parse(""), Options{Dir: dir})
	wantError(t, err, "differ only in letter case")

	must(0, os.Remove(dir+"/"+secretsFile))
	must(0, os.Remove(dir+"/AUTHORITIES.TAR"))
	_, err = Create(t.Context(), parse(""), Options{Dir: dir})
	wantError(t, err, "has kits but no", fmt.Sprintf("site recover KIT -o %s", dir))
}
