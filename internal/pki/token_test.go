package pki

import (
	"encoding/base64"
	"encoding/json"
	"testing"
)

func FuzzSignerOf(f *testing.F) {
	f.Add("key", []byte("not.a.token"))
	f.Fuzz(func(t *testing.T, word string, rest []byte) {
		SignerOf(rest)
		id := base64.RawURLEncoding.EncodeToString([]byte(word))
		header, _ := json.Marshal(map[string]string{"alg": "RS256", "kid": id})
		token := append(base64.RawURLEncoding.AppendEncode(nil, header), '.')
		if got := SignerOf(append(token, rest...)); got != id {
			t.Errorf("got %q, want %q", got, id)
		}
	})
}
