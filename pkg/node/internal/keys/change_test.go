package keys

import (
	"fmt"
	"strings"
	"testing"
)

func TestAKeyIsUsedOnlyOnceEveryControlPlaneHasIt(t *testing.T) {
	own := standing{Epoch: 1, Accepts: []string{"site", "a"}}
	next := standing{Epoch: 2, Accepts: []string{"a", "site"}}
	for want, other := range map[string]standing{
		"<nil>":          own,
		"did not finish": {},
		"another copy":   {Epoch: 1, Accepts: []string{"site", "b"}},
	} {
		err := judgeChange(own, next, map[string]standing{"cp2": other}, []string{"cp2"})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("beside %v: got %v, want %s", other, err, want)
		}
	}
}
