package cache

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// A memo is the result of slow work under the description of that work. Its
// file starts with a digest of both, so damage reads as a miss.
func seal(key string, body []byte) []byte {
	return []byte(digest.FromString(key + string(body)).String())
}

func (c *Cache) memoPath(key string) string {
	return filepath.Join(c.dir, "memos", digest.FromString(key).Encoded())
}

// Recall reads the memo for key into v and reports whether there was one.
func (c *Cache) Recall(key string, v any) bool {
	data, _ := os.ReadFile(c.memoPath(key))
	head, body, _ := bytes.Cut(data, []byte("\n"))
	return bytes.Equal(head, seal(key, body)) && json.Unmarshal(body, v) == nil
}

// Remember stores v as the memo for key.
func (c *Cache) Remember(key string, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	tmp, err := c.temp()
	if err != nil {
		return err
	}
	_, err = tmp.Write(bytes.Join([][]byte{seal(key, body), body}, []byte("\n")))
	return errors.Join(err, publish(tmp, c.memoPath(key)))
}
