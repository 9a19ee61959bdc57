package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubeferry/kubeferry/internal/host/fake"
	"github.com/kubeferry/kubeferry/pkg/cluster"
	"github.com/kubeferry/kubeferry/pkg/site"
)

// topology is a cluster's first nodes.
type topology struct {
	name  string
	nodes []cluster.Node
}

func nodeAt(name string, host int, roles ...cluster.Role) cluster.Node {
	return cluster.Node{Name: name, Address: fmt.Sprintf("10.0.0.%d", host), Roles: roles}
}

var (
	single  = &topology{"one node", []cluster.Node{nodeAt("cp1", 1, cluster.Roles()...)}}
	stacked = &topology{"three control planes and a worker", []cluster.Node{
		nodeAt("cp1", 1, cluster.Etcd, cluster.ControlPlane),
		nodeAt("cp2", 2, cluster.Etcd, cluster.ControlPlane),
		nodeAt("cp3", 3, cluster.Etcd, cluster.ControlPlane),
		nodeAt("w1", 11, cluster.Worker),
	}}
	dedicated = &topology{"dedicated etcd", []cluster.Node{
		nodeAt("e1", 21, cluster.Etcd),
		nodeAt("e2", 22, cluster.Etcd),
		nodeAt("e3", 23, cluster.Etcd),
		nodeAt("cp1", 1, cluster.ControlPlane, cluster.Worker),
		nodeAt("cp2", 2, cluster.ControlPlane, cluster.Worker),
	}}
)

// setting is one flag in a section of cluster.yaml. The zero value is none.
type setting struct{ section, flag, value string }

func (s setting) String() string {
	return fmt.Sprintf("%s.extraArgs.%s: %s", s.section, s.flag, s.value)
}

func (s setting) isBad() bool {
	return s.flag == fake.UnknownFlag || strings.HasSuffix(s.value, fake.FatalValue)
}

// clusterFile is what a test may vary in cluster.yaml.
type clusterFile struct {
	nodes   []cluster.Node
	setting setting
	// quota is etcd's, in GiB above its default.
	quota          int
	separateEvents bool
	// more is further YAML.
	more string
}

func (f clusterFile) text() []byte {
	args := map[string]cluster.Args{"etcd": {}}
	if f.quota > 0 {
		args["etcd"]["quota-backend-bytes"] = strconv.Itoa((2 + f.quota) << 30)
	}
	if s := f.setting; s.section == "etcd" {
		args["etcd"][s.flag] = s.value
	} else if s.section != "" {
		args[s.section] = cluster.Args{s.flag: s.value}
	}
	text := []byte("apiVersion: kubeferry/v1\nkind: Cluster\nname: test\n")
	text = fmt.Appendf(text, "nodes: %s\n", must(json.Marshal(f.nodes)))
	for _, section := range slices.Sorted(maps.Keys(args)) {
		backups := ""
		if section == "etcd" {
			backups = ", backups: {keep: 2}"
		}
		if section == "etcd" && f.separateEvents {
			backups += ", separateEvents: true"
		}
		text = fmt.Appendf(text, "%s: {extraArgs: %s%s}\n", section, must(json.Marshal(args[section])), backups)
	}
	return append(text, f.more...)
}

// siteFolder is a site folder at one point of its life. It never changes, so
// tests share it: making one costs more than most that they do with it.
type siteFolder struct {
	clusterFile
	// files are by their paths in the folder.
	files map[string][]byte
	// stage is that of the last CA rotation, or zero.
	stage int
	next  sync.Map
}

// noSite is an empty folder.
var noSite siteFolder

// derive returns the folder as a command leaves it.
func (s *siteFolder) derive(key string, f clusterFile, command func(site.Options) (*site.Result, error)) *siteFolder {
	once, _ := s.next.LoadOrStore(key, sync.OnceValue(func() *siteFolder {
		dir := must(os.MkdirTemp(scratch, "site-"))
		defer os.RemoveAll(dir)
		for name, data := range s.files {
			must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
			must(0, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		result := must(command(site.Options{Dir: dir}))
		return &siteFolder{clusterFile: f, files: readTree(os.DirFS(dir)), stage: result.Stage}
	}))
	return once.(func() *siteFolder)()
}

func readTree(tree fs.FS) map[string][]byte {
	files := map[string][]byte{}
	must(0, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	}))
	return files
}

// create is `site create`. A result is shared only within a day, as certificates bear their date.
func (s *siteFolder) create(f clusterFile) *siteFolder {
	text := f.text()
	return s.derive(time.Now().Format(time.DateOnly)+string(text), f, func(opts site.Options) (*site.Result, error) {
		return site.Create(context.Background(), must(cluster.Parse("cluster.yaml", text)), opts)
	})
}

// rotate is `certs rotate-ca --site`.
func (s *siteFolder) rotate() *siteFolder {
	return s.derive(time.Now().Format(time.DateOnly), s.clusterFile, func(opts site.Options) (*site.Result, error) {
		return site.RotateCA(context.Background(), nil, opts)
	})
}
