package values

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const sample = "db: {host: a, port: 1}\n---\n\ndb: {host: b, user: null}\n"

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	want := Values{"db": Values{"host": "b", "port": 1.0, "user": nil}}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), utf16} {
		got, err := Parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: error %v, and values (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestAFaultyFileIsNotQuoted(t *testing.T) {
	for _, text := range []string{
		"hunter2", "- hunter2", "a: *hunter2", "a: !!int hunter2", "a: [hunter2", `a: "hunter2\q"`,
	} {
		if _, err := Parse([]byte(text)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error that does not quote it", text, err)
		}
	}
}

func TestValuesAreHiddenInEveryForm(t *testing.T) {
	hider := Hider(Values{
		"a": []any{`pa"ss`, `pa"ssword`}, "pin": 12345678.0, "replicas": 3.0, "key": "line one\nline two\n",
	})
	got := hider.Replace(`3 of pa"ssword "pa\"ss" cGEic3M= 12345678 1.2345678e+07 line two`)
	want := strings.ReplaceAll(`3 of X "X" X X X X`, "X", "[site value]")
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := Parse(data)
		if err != nil {
			return
		}
		if _, err := json.Marshal(parsed); err != nil {
			t.Errorf("values that were accepted cannot be stored: %v", err)
		}
	})
}
