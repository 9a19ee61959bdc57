package cluster

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/apiconfig"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
	"github.com/kubeferry/kubeferry/pkg/cluster/internal/patchcheck"
)

// API configures the API servers.
type API struct {
	// Names are extra host names and addresses for their certificates.
	Names []string `json:"names,omitempty"`
	// Endpoint is the HOST:PORT of the site's own balancer, used in place of the node-local one.
	Endpoint  string `json:"endpoint,omitempty"`
	ExtraArgs Args   `json:"extraArgs,omitempty"`
	// VirtualIP is an address for workstations, which one control plane with a ready API server holds.
	VirtualIP string `json:"virtualIP,omitempty"`
	// HealthPort is where each control plane says over plain HTTP whether its API server is ready.
	HealthPort int `json:"healthPort,omitempty"`
	// Audit turns the audit log on.
	Audit *Audit `json:"audit,omitempty"`
	// Authentication is an AuthenticationConfiguration. Like the two fields after
	// it, it is a file's name or several lines of YAML, and is YAML once parsed.
	Authentication string `json:"authentication,omitempty"`
	// Authorization is an AuthorizationConfiguration.
	Authorization string `json:"authorization,omitempty"`
	// Admission is an AdmissionConfiguration.
	Admission string `json:"admission,omitempty"`
	// PodSecurity is the level for namespaces that name none: "privileged", "baseline" or "restricted".
	PodSecurity string `json:"podSecurity,omitempty"`
	// SecretsCipher is the cipher of each new key for secrets: "secretbox", the default, or "aescbc".
	SecretsCipher string `json:"secretsCipher,omitempty"`
}

// Audit configures the API servers' audit log.
type Audit struct {
	// Policy is a file's name or several lines of YAML. Without it, a default policy applies.
	Policy string `json:"policy,omitempty"`
}

// WithoutFiles returns the settings less the configuration files, which only an API server needs.
func (a API) WithoutFiles() API {
	a.Audit = nil
	a.Authentication = ""
	a.Authorization = ""
	a.Admission = ""
	return a
}

// CIS is the profile that meets the CIS Kubernetes Benchmark.
const CIS = "cis"

// apiFile is a field that holds one of the API server's configuration files.
type apiFile struct {
	field string
	text  *string
	// file is a new value of its type.
	file apiconfig.File
}

func filesOf(a *API) []apiFile {
	all := []apiFile{
		{"api.authentication", &a.Authentication, &apiconfig.Authentication{}},
		{"api.authorization", &a.Authorization, &apiconfig.Authorization{}},
		{"api.admission", &a.Admission, &apiconfig.Admission{}},
	}
	if a.Audit != nil {
		all = append(all, apiFile{"api.audit.policy", &a.Audit.Policy, &apiconfig.AuditPolicy{}})
	}
	return slices.DeleteFunc(all, func(f apiFile) bool { return *f.text == "" })
}

func (c *Cluster) validateAPI(doc *strictyaml.Document, dir string) {
	optionalKeyword(doc, "profile", "profile", &c.Profile, CIS)
	optionalKeyword(doc, "api.podSecurity", "level", &c.API.PodSecurity, "privileged", "baseline", "restricted")
	optionalKeyword(doc, "api.secretsCipher", "cipher", &c.API.SecretsCipher, "secretbox", "aescbc")
	c.checkVirtualIP(doc)
	for _, f := range filesOf(&c.API) {
		text, err := inlineYAML(dir, *f.text)
		if err != nil {
			doc.Addf(f.field, "%v", err)
		}
		*f.text = text
	}
}

func optionalKeyword(doc *strictyaml.Document, field, what string, value *string, choices ...string) {
	if *value != "" {
		strictyaml.OneOf(doc, field, what, value, choices...)
	}
}

// inlineYAML returns the document that a value is or names, in a form that does not depend on how it was saved.
func inlineYAML(dir, value string) (string, error) {
	if strings.Contains(value, "\n") {
		return strictyaml.Canonical([]byte(value))
	}
	data, err := strictyaml.ReadFile(beside(dir, value))
	if err != nil {
		return "", err
	}
	text, err := strictyaml.Canonical(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", value, err)
	}
	return text, nil
}

func (c *Cluster) checkVirtualIP(doc *strictyaml.Document) {
	const field = "api.virtualIP"
	c.API.VirtualIP = strings.TrimSpace(c.API.VirtualIP)
	if c.API.VirtualIP == "" {
		return
	}
	address, err := netip.ParseAddr(c.API.VirtualIP)
	if err != nil || !address.Is4() {
		doc.Addf(field, "%q is not an IPv4 address such as 10.0.0.10, with no prefix length", c.API.VirtualIP)
		return
	}
	if !address.IsGlobalUnicast() {
		doc.Addf(field, "%s is a special address, which hosts cannot share; take a free one on the nodes' link", address)
		return
	}
	for _, n := range c.Nodes {
		if n.Address == c.API.VirtualIP {
			doc.Addf(field, "%s is the address of %s; choose one that no host has", address, n.Name)
		}
	}
	for _, text := range []string{c.Network.Pods, c.Network.Services} {
		if network, _ := netip.ParsePrefix(text); network.Contains(address) {
			doc.Addf(field, "%s is inside the cluster's own network %s; choose one beside the control planes'", address, text)
		}
	}
	if strings.HasPrefix(c.API.Endpoint, c.API.VirtualIP+":") {
		doc.Addf("api.endpoint", "it is the virtual IP, which is for workstations; "+
			"leave api.endpoint out, as each node has a balancer of its own")
	}
}

// validateAPIFiles refuses what an API server would not start with, or would lock the nodes out with.
func (c *Cluster) validateAPIFiles(doc *strictyaml.Document) {
	for _, f := range filesOf(&c.API) {
		if !patchcheck.Document(doc, f.field, *f.text, f.file) {
			continue
		}
		for _, problem := range f.file.Problems() {
			doc.Addf(f.field, "%s", problem)
		}
		for _, path := range f.file.Reads() {
			c.checkCarried(doc, f.field, path)
		}
		c.checkAgainstSettings(doc, f)
	}
}

func (c *Cluster) checkCarried(doc *strictyaml.Document, field, path string) {
	for _, n := range c.With(ControlPlane) {
		if !slices.ContainsFunc(c.FilesOf(n), func(f File) bool { return f.Path == path }) {
			doc.Addf(field, "it names the file %s, which %s would not have; list that path under files", path, n.Name)
			return
		}
	}
}

func (c *Cluster) checkAgainstSettings(doc *strictyaml.Document, f apiFile) {
	switch file := f.file.(type) {
	case *apiconfig.AuditPolicy:
		if rule, found := file.RuleThatLogsSecrets(); found && c.Profile == CIS {
			doc.Addf(f.field, "rules[%d] would write secrets or tokens to the log; before it, add a rule with level "+
				"Metadata for secrets, serviceaccounts/token and authentication.k8s.io's tokenreviews", rule)
		}
	case *apiconfig.Admission:
		if file.Configures(apiconfig.PodSecurity) && c.API.PodSecurity != "" {
			doc.Addf("api.podSecurity", "api.admission configures the plugin PodSecurity too; keep one of them")
		}
	case *apiconfig.Authentication:
		if _, has := c.API.ExtraArgs["anonymous-auth"]; has && file.Anonymous != nil {
			doc.Addf("api.extraArgs.anonymous-auth", "api.authentication has `anonymous` too; keep one of them")
		}
	}
}

// validateAPIFlags refuses flags that contradict a field, or that would drop the flags which a field stands for.
func (c *Cluster) validateAPIFlags(doc *strictyaml.Document) {
	a := c.API
	hardened := c.Profile == CIS
	for _, flag := range slices.Sorted(maps.Keys(a.ExtraArgs)) {
		var owner string
		switch {
		case flag == "audit-policy-file" && (a.Audit != nil || hardened):
			owner = "api.audit.policy"
		case flag == "authentication-config" && (a.Authentication != "" || hardened),
			strings.HasPrefix(flag, "oidc-") && a.Authentication != "":
			owner = "api.authentication"
		case strings.HasPrefix(flag, "authorization-") && a.Authorization != "":
			owner = "api.authorization"
		case flag == "admission-control-config-file" && (a.Admission != "" || a.PodSecurity != "" || hardened):
			owner = "api.admission"
		default:
			continue
		}
		doc.Addf("api.extraArgs."+flag, "this cannot be used beside the other settings; put it in %s", owner)
	}
	if !hardened && a.Audit == nil && a.PodSecurity == "" && len(filesOf(&a)) == 0 {
		return
	}
	for _, section := range []string{"apiServer", "controllerManager", "scheduler"} {
		settings, _ := c.Kubeadm.Config[section].(map[string]any)
		if _, has := settings["extraArgs"]; has && (hardened || section == "apiServer") {
			doc.Addf("kubeadm.config."+section+".extraArgs", "this list would replace the flags that the profile or "+
				"the api section sets; move it to %s.extraArgs", strings.TrimSuffix(section, "Server"))
		}
	}
}
