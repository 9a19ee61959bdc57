package spec

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

const schemaPath = "../../schemas/bundle.schema.json"

var update = flag.Bool("update", false, "rewrite the JSON schema")

func TestSchemaFollowsTheTypes(t *testing.T) {
	r := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, CommentMap: map[string]string{}}
	if err := r.AddGoComments("github.com/kubeferry/kubeferry/pkg/spec", ".", jsonschema.WithFullComment()); err != nil {
		t.Fatal(err)
	}
	schema := r.Reflect(&Spec{})
	for _, name := range []string{"Image", "Chart"} { // Their ref may stand for them.
		schema.Definitions[name] = &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "string"}, schema.Definitions[name]}}
	}
	want, err := json.MarshalIndent(schema, "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(schemaPath, want, 0o644)
	}
	if got, _ := os.ReadFile(schemaPath); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is out of date (%v); run `go test ./pkg/spec -update`", schemaPath, err)
	}
}

func TestShippedSpecsFitTheSchema(t *testing.T) {
	schema, err := validator.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range shipped(t) {
		var value any
		data, _ := os.ReadFile(path)
		if err := yaml.Unmarshal(data, &value); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(value); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}
