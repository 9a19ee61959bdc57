package version

import "testing"

func TestAStampIsFoundWhereverAProgramIsCut(t *testing.T) {
	program := []byte("code" + stampStart + "more code" + stampStart + "1.2.34\x00data")
	for cut := range program {
		var f Finder
		_, _ = f.Write(program[:cut])
		_, _ = f.Write(program[cut:])
		if f.Found != "1.2.34" {
			t.Errorf("cut at %d, it gives %q", cut, f.Found)
		}
	}
}
