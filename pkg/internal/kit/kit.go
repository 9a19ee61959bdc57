// Package kit is the format of a kit: what one node must know about its site.
package kit

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/kubeferry/kubeferry/internal/filetar"
	"github.com/kubeferry/kubeferry/internal/pki"
	"github.com/kubeferry/kubeferry/internal/seal"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

const (
	headerFile  = "kit.json"
	clusterFile = "cluster.yaml"
)

// Site identifies a site and its age.
type Site struct {
	ID string `json:"id"`
	// Generation counts changes to the cluster file, the CAs and the keys, so that an old kit cannot undo a new one.
	Generation int `json:"generation"`
	// Epoch counts stages of CA rotation, three to a rotation.
	Epoch int `json:"epoch"`
	// Founders are the first cluster file's etcd nodes. Any other shows that the site has had a cluster.
	Founders []string `json:"founders"`
	// Rotation is empty unless the epoch belongs to a CA rotation that is out of the ordinary.
	Rotation Rotation `json:"rotation,omitempty"`
	// KeyEpoch counts stages of key rotation, three to a rotation.
	KeyEpoch int `json:"keyEpoch,omitempty"`
}

// Rotation is a kind of CA rotation.
type Rotation string

const (
	// ReplacedExpired replaced all CAs in one step, as one had expired. Its
	// epoch may be up to three ahead of a node's.
	ReplacedExpired Rotation = "replaced-expired"
	// KeptCAs goes through stages 2 and 3 with an old CA, as the new one cannot sign.
	KeptCAs Rotation = "kept-cas"
)

// The stages of a CA rotation, as Stage returns them.
const (
	Settled = iota
	TrustBoth
	Reissue
)

// Stage says where a CA rotation stands.
func (s Site) Stage() int { return s.Epoch % 3 }

// StageNumber returns an epoch's stage as users count it, from 1 to 3, or zero before the first rotation.
func StageNumber(epoch int) int {
	if epoch == 0 {
		return 0
	}
	return (epoch-1)%3 + 1
}

type header struct {
	Format int    `json:"format"`
	Site   Site   `json:"site"`
	Node   string `json:"node"`
	// Sums catch damage on the way to the node.
	Sums map[string]string `json:"sha256"`
}

// Kit is one node's share of a site.
type Kit struct {
	Site Site
	Node cluster.Node
	// Cluster lists every node on a control plane. Elsewhere it lists the node
	// itself, the control planes and etcd, so that kits grow linearly.
	Cluster *cluster.Cluster
	Files   filetar.Files
}

// Authority returns one of the three CAs, with no key if this node may not sign.
func (k *Kit) Authority(name string) pki.Authority { return pki.Authority(k.Pair(name)) }

// Pair returns NAME.crt and NAME.key.
func (k *Kit) Pair(name string) pki.Pair {
	return pki.Pair{Cert: k.Files[name+".crt"], Key: k.Files[name+".key"]}
}

// Write writes the kit as a tar.
func (k *Kit) Write(w io.Writer) error {
	files := maps.Clone(k.Files)
	var err error
	if files[clusterFile], err = k.Cluster.Marshal(); err != nil {
		return err
	}
	h := header{FormatOf(files), k.Site, k.Node.Name, sums(files)}
	if files[headerFile], err = json.MarshalIndent(h, "", "  "); err != nil {
		return err
	}
	return files.Pack(w)
}

func sums(files filetar.Files) map[string]string {
	all := map[string]string{}
	for name, data := range files {
		all[name] = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	return all
}

// Load reads a kit file, which may be encrypted.
func Load(path string, keys seal.Keys) (*Kit, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the kit: %w", err)
	}
	defer f.Close()
	var k *Kit
	plain, err := keys.Open(f)
	if err == nil {
		k, err = Read(plain)
	}
	if err != nil {
		return nil, fmt.Errorf("read kit %s: %w", path, err)
	}
	return k, nil
}

// Read reads a plain kit.
func Read(r io.Reader) (*Kit, error) {
	files, err := filetar.Unpack(r)
	if err != nil {
		return nil, err
	}
	var h header
	if err := json.Unmarshal(files[headerFile], &h); h.Format > NewestFormat {
		return nil, fmt.Errorf("its kit format %d needs a newer nodeinstall; this one reads %d", h.Format, NewestFormat)
	} else if err != nil || h.Format != FormatOf(files) {
		return nil, errors.New("it is not a kit; `nodeinstall site create` writes one for each node")
	}
	delete(files, headerFile)
	if !maps.Equal(sums(files), h.Sums) {
		return nil, errors.New("it is damaged or was edited; copy it again from the site folder")
	}
	c, err := cluster.Parse(clusterFile, files[clusterFile])
	if err != nil {
		return nil, err
	}
	delete(files, clusterFile)
	i := slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return n.Name == h.Node })
	if i < 0 {
		return nil, fmt.Errorf("its node %q is not in its cluster file", h.Node)
	}
	if c.Nodes[i].Has(cluster.ControlPlane) {
		if err := CheckKeyring(h.Site, files); err != nil {
			return nil, err
		}
	}
	return &Kit{h.Site, c.Nodes[i], c, files}, nil
}
