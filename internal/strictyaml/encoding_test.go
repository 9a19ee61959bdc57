package strictyaml

import (
	"fmt"
	"strings"
	"testing"
)

func TestTextThatIsNotUTF8IsRefusedByName(t *testing.T) {
	padding := "# " + strings.Repeat("é", 5000) + "\n"
	latin1 := header + padding + "version: caf\xe9\n"
	const want = "line 4 is not UTF-8 text; save the file as UTF-8"
	for _, text := range []string{latin1, "\ufeff" + latin1} {
		if _, err := decode(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("Decode gave %v, want %q", err, want)
		}
		if err := Limit([]byte(text), MaxSize, MaxDepth); fmt.Sprint(err) != want {
			t.Errorf("Limit gave %v, want %q", err, want)
		}
	}
}
