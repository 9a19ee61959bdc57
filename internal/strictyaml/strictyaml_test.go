package strictyaml

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const header = "apiVersion: kubeferry/v1\nkind: Test\n"

type sample struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Version    string   `json:"version"`
	Count      int      `json:"count"`
	Names      []string `json:"names"`
	Free       any      `json:"free"`
}

func decode(text string) (s sample, _ error) {
	doc, err := Decode("f", []byte(text), "Test", &s)
	if err != nil {
		return s, err
	}
	return s, doc.Err()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = header + "version: 3.10\ncount: 2\nnames: [no, 007]\nfree: {<<: &base {a: b}, day: 2026-01-02, c: no, d: 'no', e: 1}\n"
	want := sample{APIVersion, "Test", "3.10", 2, []string{"no", "007"}, map[string]any{"a": "b", "day": "2026-01-02", "c": false, "d": "no", "e": 1.0}}
	for _, text := range []string{
		plain, "\ufeff" + strings.ReplaceAll(plain, "\n", " \r\n\r\n"), "---\n" + plain + "---\n", strings.ReplaceAll(plain, "\n", "\r"),
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00",
	} {
		if got, err := decode(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestEveryProblemIsReportedWithItsLine(t *testing.T) {
	_, err := decode(header + "Version: 1\ncount: many\nnames: x\ncount: 1\n")
	const want = `f:3: unknown field "Version"; did you mean "version"?
f:4: count: expected a whole number
f:5: names: expected a list, such as [a, b]`
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestRefusals(t *testing.T) {
	bomb := header + "free:\n  a0: &a0 x"
	for i := range 40 {
		bomb += fmt.Sprintf("\n  a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i)
	}
	for _, c := range [][2]string{
		{"", "is empty"}, {bomb, "past the limit"}, {header + "free: &a [*a]", "past the limit"},
		{header + "free: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "past the limit"},
		{header + strings.Repeat(" ", MaxSize), "larger than the limit"}, {header + "---\n" + header, "second YAML document"},
		{"apiVersion: kubeferry/v2\nkind: Test\nnew: 1", "needs a newer kubeferry"}, {header + "names:\n\t- a", "not tabs"},
		{header + "count: 1\ncount: 2", "given twice"}, {header + "count: 1.5", "whole number"},
	} {
		if _, err := decode(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q: got %v, want %q", c[0], err, c[1])
		}
	}
}
