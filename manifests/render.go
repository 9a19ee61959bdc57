package manifests

import (
	"bytes"
	"encoding/json"
	"text/template"
)

// Render fills in the named template. Templates put every value that a user
// can influence through the function json, which keeps it one YAML scalar.
func Render(name string, data any) ([]byte, error) {
	t, err := template.New(name).Option("missingkey=error").Funcs(template.FuncMap{
		"json": func(v any) (string, error) {
			encoded, err := json.Marshal(v)
			return string(encoded), err
		},
	}).ParseFS(FS, name)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, data)
	return out.Bytes(), err
}
