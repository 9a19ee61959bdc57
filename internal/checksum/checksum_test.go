package checksum

import (
	"regexp"
	"strings"
	"testing"
)

var sum, other = strings.Repeat("ab", 32), strings.Repeat("0", 64)

func TestFind(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sum+"\r\n", ""), "\x00") + "\x00"
	for _, text := range []string{
		sum, utf16, "\ufeff" + strings.ToUpper(sum) + "  runc\r\n\r\n", sum + " *runc", sum + "  ./dist/runc", sum + "  -", "SHA256 (runc) = " + sum,
		"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + other + "  runc.tar.xz\n" + other + "  librunc\n" + sum + "  runc\n-----BEGIN PGP SIGNATURE-----\n",
	} {
		if got, err := Find([]byte(text), "runc"); got != sum {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"<html>": "no SHA-256 sum", sum + "  other": "no SHA-256 sum", sum + sum + "  runc": "no SHA-256 sum", sum + "\n" + other: "different sums",
	} {
		if _, err := Find([]byte(text), "runc"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add([]byte(sum + "  runc\nSHA256 (x) = " + other))
	valid := regexp.MustCompile(`^[0-9a-f]{64}$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := Find(data, "runc"); err == nil && !valid.MatchString(got) {
			t.Errorf("got %q", got)
		}
	})
}
