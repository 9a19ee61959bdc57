package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/node/step"
)

// configuration is the document that a process has taken its settings from.
type configuration struct {
	source   string
	document json.RawMessage
	// unknown says why the document in force cannot be had.
	unknown error
}

func (c *configuration) get(field, usual string) (value, error) {
	if c.unknown != nil {
		return value{}, c.unknown
	}
	source := field + " in " + c.source
	if text := fieldOf(c.document, field); text != "" {
		return stated(source, text), nil
	}
	return unset(source, usual), nil
}

// fieldOf words the value at a path such as a.b as a flag would take it. It is empty if there is none.
func fieldOf(document json.RawMessage, field string) string {
	for name := range strings.SplitSeq(field, ".") {
		var fields map[string]json.RawMessage // A struct would ignore case, which Kubernetes does not.
		if json.Unmarshal(document, &fields) != nil {
			return ""
		}
		document = fields[name]
	}
	var text string
	var texts []string
	switch {
	case json.Unmarshal(document, &text) == nil:
		return text
	case json.Unmarshal(document, &texts) == nil:
		return strings.Join(texts, ",")
	}
	return string(document)
}

func (o *observation) configurationOf(ctx context.Context, p *process) *configuration {
	file := p.flags.last("config")
	switch {
	case p.program == kubelet:
		return o.kubeletConfiguration(ctx, p)
	case p.program == etcd && p.flags.last("config-file")+p.variables["ETCD_CONFIG_FILE"] != "":
		err := errors.New("it has a configuration file, which replaces all its flags, and which the audit does not read")
		return &configuration{unknown: err}
	case file == "":
		return nil
	case p.program == kubeProxy: // Its file only says where to look, so it may be newer than the process.
		document, err := p.view.document(file)
		return &configuration{file, document, err}
	}
	document, err := p.documentAtStart(file)
	return &configuration{file, document, err}
}

func (o *observation) kubeletConfiguration(ctx context.Context, p *process) *configuration {
	if o.AskKubelet != nil {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var configz struct {
			Config json.RawMessage `json:"kubeletconfig"`
		}
		answer, err := o.AskKubelet(ctx)
		if err == nil && json.Unmarshal(answer, &configz) == nil && len(configz.Config) > 0 {
			return &configuration{source: "/configz", document: configz.Config}
		}
	}
	c := &configuration{source: "the defaults for no file", document: json.RawMessage(kubeletWithoutFile)}
	if file := p.flags.last("config"); file != "" {
		c.source = file
		c.document, c.unknown = p.documentAtStart(file)
	}
	if folder := p.flags.last("config-dir"); folder != "" && c.unknown == nil {
		c.source += " with " + folder
		c.document, c.unknown = p.withDropIns(c.document, folder)
	}
	return c
}

// kubeletWithoutFile has the older defaults, which a kubelet keeps if it has no configuration file.
const kubeletWithoutFile = `{"authentication": {"anonymous": {"enabled": true}},
"authorization": {"mode": "AlwaysAllow"}, "readOnlyPort": 10255}`

func (p *process) withDropIns(document json.RawMessage, folder string) (json.RawMessage, error) {
	entries, err := p.view.walk(folder)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		switch {
		case e.Mode.IsDir(): // Its time tells of a file that was removed.
			err = p.unchanged(e)
		case path.Ext(e.path) == ".conf":
			document, err = p.withDropIn(document, e.path)
		}
		if err != nil {
			return nil, err
		}
	}
	return document, nil
}

func (p *process) withDropIn(document json.RawMessage, file string) (json.RawMessage, error) {
	patch, err := p.documentAtStart(file)
	if err != nil {
		return nil, err
	}
	merged, err := jsonpatch.MergePatch(document, patch)
	if err != nil {
		return nil, malformed(file)
	}
	return merged, nil
}

// documentAtStart reads a YAML file that the process has read once, if it still is what the process has read.
func (p *process) documentAtStart(file string) (json.RawMessage, error) {
	e, err := p.view.stat(file)
	if err != nil {
		return nil, err
	}
	if err := p.unchanged(e); err != nil {
		return nil, err
	}
	return p.view.document(file)
}

func (p *process) unchanged(e entry) error {
	switch {
	case !e.Written.After(p.started):
		return nil
	case e.Written.After(time.Now()):
		return step.Advise(fmt.Errorf("%s has a time in the future, so it may not be what is in force", e.path),
			"correct the clock, or run `touch %s`; then %s", quoted(e.path), p.restartIt())
	}
	return step.Advise(fmt.Errorf("%s was changed after the process started, so it may not be what is in force", e.path),
		"run `nodeinstall repair`; if this stays, %s", p.restartIt())
}

func (v view) document(file string) (json.RawMessage, error) {
	data, err := v.read(file)
	if err != nil {
		return nil, err
	}
	document, err := yaml.YAMLToJSON(data)
	if err != nil {
		return nil, malformed(file)
	}
	return document, nil
}

// malformed leaves out the parser's own words, which may quote a key.
func malformed(file string) error {
	return fmt.Errorf("%s is not in the format that is expected", file)
}
