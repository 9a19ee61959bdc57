package cluster

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

const (
	head       = "apiVersion: kubeferry/v1\nkind: Cluster\nname: dc1\n"
	one        = head + "nodes:\n  - {name: cp1, address: 10.0.0.1, roles: [etcd, control-plane]}\n"
	example    = "../../examples/cluster.yaml"
	schemaPath = "../../schemas/cluster.schema.json"
)

var update = flag.Bool("update", false, "rewrite the JSON schema")

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, err := Parse("cluster.yaml", []byte(head+`nodes:
  - {name: a, address: 10.244.0.1, roles: [etcd]}
  - {name: A, address: 10.244.0.1, roles: [etcd, wroker]}
  - {name: bad_name, address: 10.0.0.300, roles: [worker], taints: [x]}
  - {name: w, address: 10.0.0.4, roles: [worker]}
network: {pods: 10.244.0.0/24, services: 10.244.0.0/20}
preflight: {waive: [cgroup]}
kubelet: {dataDir: /var, extraArgs: {--v: "2"}}
trust: {keys: [absent.pub]}
etcd: {backups: {recipients: [AGE-SECRET-KEY-1]}}
`))
	for _, want := range []string{
		"no node has the role control-plane", "use an odd number", "6: nodes[1].name", "address of a too", `"worker"`, "7: nodes[2].name", "not an IP address",
		"key=value:Effect", "overlaps the pod network", "overlaps the nodes' network", "too small", `"cgroups"`, "kubelet.dataDir", "without dashes", "absent.pub", "not an age public key",
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "AGE-SECRET") {
			t.Errorf("want %q in:\n%v", want, err)
		}
	}
}

func TestAFileAsPeopleSaveItIsTheSameCluster(t *testing.T) {
	clean, err := Parse("clean", []byte(one))
	if err != nil {
		t.Fatal(err)
	}
	saved, err := Parse("saved", []byte("\ufeff\r\n"+strings.NewReplacer("\n", "\r\n\r\n", "cp1", "CP1", "etcd, control-plane", "Control-Plane, ETCD").Replace(one)))
	if diff := cmp.Diff(clean, saved); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(one + "kubelet: {config: {maxPods: 50, a: null, b: 'yes'}, extraArgs: {v: \"2\"}}\napi: {names: ['*.Example.com.']}\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "trust") || strings.Contains(text, "registries") || strings.Contains(text, "authorities") {
			t.Skip("these name files")
		}
		c, err := Parse("fuzz", []byte(text))
		if err != nil {
			return
		}
		first, _ := c.Marshal()
		again, err := Parse("again", first)
		if err != nil {
			t.Fatalf("it cannot read what it wrote: %v", err)
		}
		if second, _ := again.Marshal(); !bytes.Equal(first, second) {
			t.Errorf("%s\nbecame\n%s", first, second)
		}
	})
}

func TestSchemaFollowsTheTypesAndFitsTheExample(t *testing.T) {
	r := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true}
	if err := r.AddGoComments("github.com/kubeferry/kubeferry/pkg/cluster", ".", jsonschema.WithFullComment()); err != nil {
		t.Fatal(err)
	}
	made := r.Reflect(&Cluster{})
	roles, _ := made.Definitions["Node"].Properties.Get("roles")
	roles.Items.Enum = []any{Etcd, ControlPlane, Worker}
	want, err := json.MarshalIndent(made, "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(schemaPath, want, 0o644)
	}
	if got, _ := os.ReadFile(schemaPath); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s is out of date (%v); run `make generate`", schemaPath, err)
	}
	schema, err := validator.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(example)
	for text, valid := range map[string]bool{string(data): true, one + "subnets: {}\n": false} {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil || (schema.Validate(value) == nil) != valid {
			t.Errorf("want valid=%t for\n%s\ngot %v, %v", valid, text, err, schema.Validate(value))
		}
	}
}
