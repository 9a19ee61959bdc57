package apiconfig

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
)

// PodSecurity is the name of the plugin that enforces the Pod Security Standards.
const PodSecurity = "PodSecurity"

// configurablePlugins are those that read settings. The API server passes over any other name in silence.
var configurablePlugins = []string{
	"EventRateLimit", "ImagePolicyWebhook", "MutatingAdmissionPolicy", "MutatingAdmissionWebhook", "PodNodeSelector",
	PodSecurity, "PodTolerationRestriction", "ResourceQuota", "ValidatingAdmissionPolicy", "ValidatingAdmissionWebhook",
}

// Admission configures admission plugins.
type Admission struct {
	Header
	Plugins []plugin `json:"plugins"`
}

type plugin struct {
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	// Configuration is in the plugin's own format.
	Configuration json.RawMessage `json:"configuration,omitempty"`
}

// NewAdmission returns a file that configures no plugin.
func NewAdmission() *Admission {
	return &Admission{Header: Header{configGroup + "/v1", "AdmissionConfiguration"}}
}

// Configures reports whether the file has settings for a plugin.
func (a *Admission) Configures(name string) bool {
	return slices.ContainsFunc(a.Plugins, func(p plugin) bool { return p.Name == name })
}

// The system's own pods need the host, and one that is refused could not be replaced.
const podSecurity = `{"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
"defaults": {"enforce": %q, "audit": %[1]q, "warn": %[1]q}, "exemptions": {"namespaces": ["kube-system"]}}`

// Enforce sets the Pod Security level of namespaces that name none, unless the file configures that itself.
func (a *Admission) Enforce(level string) {
	if !a.Configures(PodSecurity) {
		a.Plugins = append(a.Plugins, plugin{Name: PodSecurity, Configuration: fmt.Appendf(nil, podSecurity, level)})
	}
}

// Reads lists the plugins' own files.
func (a *Admission) Reads() (paths []string) {
	for _, each := range a.Plugins {
		if path.IsAbs(each.Path) {
			paths = append(paths, each.Path)
		}
	}
	return paths
}

// Problems is as in File.
func (a *Admission) Problems() []string {
	p := a.check("AdmissionConfiguration", configGroup+"/v1")
	names := map[string]bool{"": true}
	for i, each := range a.Plugins {
		if names[each.Name] {
			p.addf("plugins[%d] needs a name that no earlier plugin has", i)
		}
		names[each.Name] = true
		p.oneOf(fmt.Sprintf("plugins[%d].name", i), each.Name, configurablePlugins...)
		if len(each.Configuration) == 0 && !path.IsAbs(each.Path) {
			p.addf("plugins[%d] needs a configuration, or the absolute path of one", i)
		}
	}
	return p
}
