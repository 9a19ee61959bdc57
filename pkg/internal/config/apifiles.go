package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubeferry/kubeferry/internal/apiconfig"
	"github.com/kubeferry/kubeferry/manifests"
	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// AuditLogs is the folder of the API server's audit log.
const AuditLogs = "/var/log/kubernetes/audit"

// apiFiles are the API server's configuration files, by the flags that name them.
type apiFiles map[string][]byte

func newAPIFiles(c *cluster.Cluster) (apiFiles, error) {
	files := apiFiles{}
	if c.API.Authorization != "" {
		files["authorization-config"] = []byte(c.API.Authorization)
	}
	for flag, render := range map[string]func(*cluster.Cluster) ([]byte, error){
		"audit-policy-file":             auditPolicy,
		"authentication-config":         authentication,
		"admission-control-config-file": admission,
	} {
		data, err := render(c)
		if err != nil {
			return nil, err
		}
		if len(data) > 0 {
			files[flag] = data
		}
	}
	return files, nil
}

func (files apiFiles) args() cluster.Args {
	args := cluster.Args{}
	for flag, data := range files {
		args[flag] = copyPath(flag, data)
	}
	if files.audits() {
		args["audit-log-path"] = AuditLogs + "/audit.log"
		args["audit-log-maxage"] = "30"
		args["audit-log-maxbackup"] = "10"
		args["audit-log-maxsize"] = "100"
	}
	return args
}

func (files apiFiles) audits() bool { return files["audit-policy-file"] != nil }

func (files apiFiles) mounts() []mount {
	var mounts []mount
	for _, flag := range slices.Sorted(maps.Keys(files)) {
		file := secret(copyPath(flag, files[flag]), files[flag])
		mounts = append(mounts, mount{file, file.Path})
	}
	return mounts
}

func auditPolicy(c *cluster.Cluster) ([]byte, error) {
	switch {
	case c.API.Audit != nil && c.API.Audit.Policy != "":
		return []byte(c.API.Audit.Policy), nil
	case c.API.Audit != nil || c.Profile == cluster.CIS:
		return manifests.Render("audit-policy.yaml.tmpl", nil)
	}
	return nil, nil
}

func authentication(c *cluster.Cluster) ([]byte, error) {
	// The API server takes either the file or these flags.
	excludesFile := func(flag string) bool { return flag == "anonymous-auth" || strings.HasPrefix(flag, "oidc-") }
	if c.Profile != cluster.CIS || slices.ContainsFunc(slices.Collect(maps.Keys(c.API.ExtraArgs)), excludesFile) {
		return []byte(c.API.Authentication), nil
	}
	file := apiconfig.NewAuthentication()
	if err := yaml.Unmarshal([]byte(c.API.Authentication), file); err != nil {
		return nil, err
	}
	file.LimitAnonymous()
	return yaml.Marshal(file)
}

func admission(c *cluster.Cluster) ([]byte, error) {
	if c.Profile != cluster.CIS && c.API.PodSecurity == "" {
		return []byte(c.API.Admission), nil
	}
	file := apiconfig.NewAdmission()
	if err := yaml.Unmarshal([]byte(c.API.Admission), file); err != nil {
		return nil, err
	}
	file.Enforce(cmp.Or(c.API.PodSecurity, "restricted"))
	return yaml.Marshal(file)
}
