// Package values reads a site's values for a chart, and keeps them out of text.
package values

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Limits on a values file. A Secret, in which Helm keeps values, holds 1 MiB.
const (
	MaxSize  = 512 << 10
	maxDepth = 100
)

// Values has the shape that its chart gives it.
type Values = map[string]any

// Load reads a values file.
func Load(path string) (Values, error) {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return nil, err
	}
	parsed, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return parsed, nil
}

// Parse reads a values file, merging its documents.
func Parse(data []byte) (Values, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", MaxSize>>10)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if err := strictyaml.Limit(text, 2*MaxSize, maxDepth); err != nil {
		return nil, err
	}
	merged := Values{}
	for decoder := kubeyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var layer Values
		err := decoder.Decode(&layer)
		if errors.Is(err, io.EOF) {
			return merged, nil
		}
		if err != nil { // The parser's own words may quote a value.
			return nil, errors.New("it is not a YAML mapping of names to values, or has a name that is not text")
		}
		merged = Merge(merged, layer)
	}
}

// Merge lays one set over another, as Helm does. A null stays, so that it can remove the chart's default.
func Merge(under, over Values) Values {
	merged := Values{}
	maps.Copy(merged, under)
	for name, value := range over {
		lower, hasLower := merged[name].(Values)
		if upper, isMap := value.(Values); isMap && hasLower {
			value = Merge(lower, upper)
		}
		merged[name] = value
	}
	return merged
}

// Shorter texts, and numbers, are common words and counts. Hiding them would only garble a message.
const (
	shortestText   = 4
	shortestNumber = 6
)

// Hider returns what replaces the texts and long numbers of some JSON values, wherever they are quoted.
func Hider(all ...any) *strings.Replacer {
	var forms []string
	for _, text := range leaves(all) {
		if len(text) < shortestText || text == "true" || text == "false" {
			continue
		}
		quoted := strconv.Quote(text)
		forms = append(forms, text, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text)))
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // One may start another.
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[site value]")
	}
	return strings.NewReplacer(pairs...)
}

func leaves(value any) (texts []string) {
	switch value := value.(type) {
	case Values:
		return leaves(slices.Collect(maps.Values(value)))
	case []any:
		for _, item := range value {
			texts = append(texts, leaves(item)...)
		}
	case string:
		texts = append(texts, value)
		for line := range strings.Lines(value) {
			texts = append(texts, strings.TrimSpace(line))
		}
	case float64:
		return longNumber(strconv.FormatFloat(value, 'f', -1, 64), fmt.Sprint(value))
	case nil, bool:
	default:
		return longNumber(fmt.Sprint(value))
	}
	return texts
}

func longNumber(spellings ...string) []string {
	if len(spellings[0]) < shortestNumber {
		return nil
	}
	return spellings
}
