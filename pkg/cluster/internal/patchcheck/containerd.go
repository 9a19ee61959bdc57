package patchcheck

import (
	"reflect"

	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// Containerd checks the top level of a merge patch on containerd's config.toml.
func Containerd(doc *strictyaml.Document, field string, patch map[string]any) {
	checker{doc: doc}.patch(field, patch, reflect.TypeFor[containerdConfig]())
}

// containerdConfig is the top level of config.toml as of containerd 2.3. What
// a table holds depends on the version and the plugin, so it is left open.
type containerdConfig struct {
	Version          int               `json:"version"`
	Root             string            `json:"root"`
	State            string            `json:"state"`
	Temp             string            `json:"temp"`
	PluginDir        string            `json:"plugin_dir"` // 2.0, which a bundle may choose
	OOMScore         int               `json:"oom_score"`
	Imports          []string          `json:"imports"`
	DisabledPlugins  []string          `json:"disabled_plugins"`
	RequiredPlugins  []string          `json:"required_plugins"`
	Timeouts         map[string]string `json:"timeouts"`
	GRPC             table             `json:"grpc"`
	TTRPC            table             `json:"ttrpc"`
	Debug            table             `json:"debug"`
	Metrics          table             `json:"metrics"`
	Cgroup           table             `json:"cgroup"`
	Plugins          map[string]table  `json:"plugins"`
	ProxyPlugins     map[string]table  `json:"proxy_plugins"`
	StreamProcessors map[string]table  `json:"stream_processors"`
}

type table map[string]any
