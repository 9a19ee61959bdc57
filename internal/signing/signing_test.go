package signing

import (
	"bytes"
	"errors"
	"testing"
)

func TestKeysSurviveAPasswordAndWindows(t *testing.T) {
	private, public, err := Generate([]byte("secret"))
	if err != nil {
		t.Fatal(err)
	}
	windows := func(pem []byte) []byte {
		return append([]byte("\ufeff\r\n"), bytes.ReplaceAll(pem, []byte("\n"), []byte("\r\n"))...)
	}
	if _, err := ParsePrivate(private, nil); !errors.Is(err, ErrPassword) {
		t.Errorf("with no password, got %v", err)
	}
	signer, privateErr := ParsePrivate(windows(private), []byte("secret"))
	verifier, publicErr := ParsePublic(windows(public))
	if err := errors.Join(privateErr, publicErr); err != nil {
		t.Fatal(err)
	}
	first, _ := Sign(signer, []byte("data"))
	second, _ := Sign(signer, []byte("data"))
	if !Verify(verifier, []byte("data"), first) || Verify(verifier, []byte("other"), first) || !bytes.Equal(first, second) {
		t.Error("want one signature, which fits only its data")
	}
}

func FuzzParse(f *testing.F) {
	private, public, _ := Generate(nil)
	f.Add(private)
	f.Add(public)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, privateErr := ParsePrivate(data, nil)
		if _, err := ParsePublic(data); err == nil && privateErr == nil {
			t.Error("one file is both keys")
		}
	})
}
