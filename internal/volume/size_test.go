package volume

import "testing"

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"4GB": 4e9, "4GiB": 1<<32 - 1, "4096 mib": 1<<32 - 1, "8MiB": 8 << 20, "4.7gb": 47e8, "8GiB": 8 << 30, "65536": 65536,
		"": 0, "4": 0, "0": 0, "-1GB": 0, "4,7GB": 0, "big": 0, "9EB": 0,
	} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v, want %d", text, got, err, want)
		}
	}
}
