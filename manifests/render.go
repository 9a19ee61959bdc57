package manifests

import (
	"bytes"
	"encoding/json"
	"sync"
	"text/template"
)

var templates = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Option("missingkey=error").Funcs(template.FuncMap{
		"json": func(v any) (string, error) {
			encoded, err := json.Marshal(v)
			return string(encoded), err
		},
	}).ParseFS(FS, "*.tmpl")
})

// Render fills in the named template. Templates put every value that a user
// can influence through the function json, which keeps it one YAML scalar.
func Render(name string, data any) ([]byte, error) {
	t, err := templates()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.ExecuteTemplate(&out, name, data)
	return out.Bytes(), err
}
