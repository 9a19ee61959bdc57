package charts

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"text/template"
	"time"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// repeatable replaces the functions whose result changes from run to run, so
// that one chart always gets one verdict. With again, each gives another
// result. Keys and certificates need no replacing, as no two are alike.
func repeatable(again bool) template.FuncMap {
	d := dice{Rand: rand.New(rand.NewPCG(1, 1))}
	now := time.Unix(0, 0)
	if again { // Every field of the time differs, so that any use of the clock shows.
		d.shift = 1
		now = time.Date(2001, 2, 3, 16, 5, 6, 7, time.UTC)
	}
	return template.FuncMap{
		"now":          func() time.Time { return now },
		"randAlphaNum": func(n int) string { return d.text(letters+digits, n) },
		"randAlpha":    func(n int) string { return d.text(letters, n) },
		"randNumeric":  func(n int) string { return d.text(digits, n) },
		"randAscii":    func(n int) string { return d.text(letters+digits+"+-./_", n) },
		"randBytes":    func(n int) string { return base64.StdEncoding.EncodeToString([]byte(d.text(letters, n))) },
		"randInt":      func(least, above int) int { return least + d.below(above-least) },
		"uuidv4":       d.uuid,
		"shuffle":      d.rotate,
		"keys":         sortedKeys,
		"values":       sortedValues,
	}
}

type dice struct {
	*rand.Rand
	shift int
}

func (d dice) below(n int) int { return (d.IntN(n) + d.shift) % n }

func (d dice) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[d.below(len(alphabet))]
	}
	return string(text)
}

func (d dice) uuid() string {
	hex := func(n int) string { return d.text(digits+"abcdef", n) }
	return fmt.Sprintf("%s-%s-4%s-a%s-%s", hex(8), hex(4), hex(3), hex(3), hex(12))
}

func (d dice) rotate(text string) string {
	runes := []rune(text)
	at := min(d.shift, len(runes))
	return string(runes[at:]) + string(runes[:at])
}

// Sprig's keys and values come in a map's own order, which is random.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
