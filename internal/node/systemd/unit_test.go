package systemd

import "testing"

func TestUsersTextStaysOneArgument(t *testing.T) {
	for word, want := range map[string]string{
		"--a=b":          `--a=b`,
		"100% $HOME":     `"100%% $$HOME"`,
		";":              `";"`,
		`say "hi" \`:     `"say \"hi\" \\"`,
		"a\nExecStart=b": `"a\nExecStart=b"`,
		"":               `""`,
	} {
		if got := CommandLine(word); got != want {
			t.Errorf("%q became %s, want %s", word, got, want)
		}
	}
}

func TestOnlyAFinishedStopJobCounts(t *testing.T) {
	for result, stopped := range map[string]bool{"done": true, "canceled": false, "timeout": false, "failed": false} {
		if err := stopResult(result); (err == nil) != stopped {
			t.Errorf("%s: got %v", result, err)
		}
	}
}
