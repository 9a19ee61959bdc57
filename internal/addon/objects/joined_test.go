package objects

import (
	"strings"
	"testing"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func TestParseRefusesJoinedManifests(t *testing.T) {
	const list = "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Secret, metadata: {name: s}}]\n"
	joined := configMap("a") + configMap("b")
	for name, c := range map[string]struct{ text, line string }{
		"plain":            {joined, "line 4 "},
		"a later document": {configMap("z") + "---\n" + joined, "line 8 "},
		"kind first":       {configMap("a") + "\n# b\nkind: Secret\napiVersion: v1\nmetadata: {name: a}\n", "line 6 "},
		"one name":         {configMap("a") + "data: {k: x}\n" + configMap("a") + "data: {k: z}\n", "line 5 "},
		"after a list":     {list + configMap("a"), "line 4 "},
		"CRLF and marks":   {strings.ReplaceAll("\ufeff"+configMap("a")+"\ufeff"+configMap("b"), "\n", "\r\n"), "line 4 "},
		"UTF-16":           {"\xff\xfe" + strings.Join(strings.Split(joined, ""), "\x00") + "\x00", "line 4 "},
	} {
		_, err := Parse([]byte(c.text))
		if err == nil || !strings.HasPrefix(err.Error(), c.line) || !strings.Contains(err.Error(), "`---`") {
			t.Errorf("%s: got %v, want %s", name, err, c.line)
		}
	}
}

func TestParseAcceptsOtherRepeatedKeys(t *testing.T) {
	for name, text := range map[string]string{
		"a label":          "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {k: x, k: z}\n",
		"data":             configMap("a") + "data: {k: x}\ndata: {k: z}\n",
		"metadata":         configMap("z") + "metadata: {name: a}\n",
		"the header":       "apiVersion: v1beta1\nkind: ConfigMap\n" + configMap("a"),
		"the whole object": configMap("a") + configMap("a"),
		"inside a string":  configMap("a") + "data:\n  k: |\n    kind: A\n    metadata: a\n    kind: B\n    metadata: b\n",
	} {
		all, err := Parse([]byte(text))
		if err != nil || len(all) != 1 || Name(all[0]) != "ConfigMap/a" {
			t.Errorf("%s: got %v, %v", name, all, err)
		}
	}
}
