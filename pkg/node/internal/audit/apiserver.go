package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/apiconfig"
)

// inFile is a setting that comes from the file that a flag names, and otherwise from another.
func inFile[T any](name string, otherwise setting, pick func(p *process, file string, content T) value) setting {
	return func(p *process) (value, error) {
		file := p.flags.last(name)
		if file == "" {
			return otherwise(p)
		}
		// The API server reloads some of them, but not in full: it refuses a new set of authorizers, for one.
		document, err := p.documentAtStart(file)
		if err != nil {
			return value{}, err
		}
		var content T
		if json.Unmarshal(document, &content) != nil {
			return value{}, malformed(file)
		}
		return pick(p, file, content), nil
	}
}

var authorizers = inFile("authorization-config", authorizationMode,
	func(_ *process, file string, content apiconfig.Authorization) value {
		var types []string
		for _, a := range content.Authorizers {
			types = append(types, a.Type)
		}
		return stated("the list of authorizers in "+file, strings.Join(types, ","))
	})

func authorizationMode(p *process) (value, error) {
	v, err := list("authorization-mode")(p)
	if v.text == "" {
		v = unset("--authorization-mode", "AlwaysAllow")
	}
	return v, err
}

// plugin says whether an admission plugin runs, given whether it does by default.
func plugin(name string, usual bool) setting {
	return func(p *process) (value, error) {
		says := func(runs bool, why string) (value, error) {
			return value{fmt.Sprint(runs), fmt.Sprintf("%s is %s, %s", name, enabledOrNot(runs), why)}, nil
		}
		lists := func(flag string) bool { return slices.Contains(items(strings.Join(p.flags[flag], ",")), name) }
		switch {
		case len(p.flags["admission-control"]) > 0: // This older flag names all that run.
			return says(lists("admission-control"), "by --admission-control")
		case lists("enable-admission-plugins"):
			return says(true, "by --enable-admission-plugins")
		case lists("disable-admission-plugins"):
			return says(false, "by --disable-admission-plugins")
		}
		return says(usual, "as it is by default")
	}
}

func enabledOrNot(enabled bool) string {
	if enabled {
		return "enabled"
	}
	return "disabled"
}

var (
	isEnabled  = rule{"it to be enabled", isTrue.holds}
	isDisabled = rule{"it to be disabled", isFalse.holds}
)

var anonymousFlag = flagOr("anonymous-auth", "true")

var anonymousAccess = inFile("authentication-config", anonymousFlag,
	func(p *process, file string, content apiconfig.Authentication) value {
		if content.Anonymous == nil {
			v, _ := anonymousFlag(p) // Only etcd's flags can be unknown.
			return v
		}
		var paths []string
		for _, c := range content.Anonymous.Conditions {
			paths = append(paths, c.Path)
		}
		open := cmp.Or(strings.Join(paths, ", "), "every path")
		if !content.Anonymous.Enabled {
			open = "no path"
		}
		return value{evidence: file + " allows anonymous requests to " + open}
	})

var issuers = inFile("authentication-config", flag("oidc-issuer-url"),
	func(_ *process, file string, content apiconfig.Authentication) value {
		var urls []string
		for _, jwt := range content.JWT {
			urls = append(urls, jwt.Issuer.URL)
		}
		return stated("the list of OIDC issuers in "+file, strings.Join(urls, ","))
	})

var auditPolicy = inFile("audit-policy-file", flag("audit-policy-file"),
	func(_ *process, file string, policy apiconfig.AuditPolicy) value {
		if i, found := policy.RuleThatLogsSecrets(); found {
			return value{evidence: fmt.Sprintf("rules[%d] in %s can record the value of a secret or a token", i, file)}
		}
		const safe = "none of the %d rules in %s records the value of a secret or a token"
		return value{evidence: fmt.Sprintf(safe, len(policy.Rules), file)}
	})

// encryption is an EncryptionConfiguration with the providers' names alone, and none of their keys.
type encryption struct {
	Resources []struct {
		Resources []string
		Providers []map[string]struct{}
	}
}

var encryptionProviders = inFile("encryption-provider-config", flag("encryption-provider-config"),
	func(_ *process, file string, content encryption) value {
		var parts []string
		for _, r := range content.Resources {
			var providers []string
			for _, provider := range r.Providers {
				providers = append(providers, slices.Sorted(maps.Keys(provider))...)
			}
			parts = append(parts, strings.Join(r.Resources, ",")+" with "+strings.Join(providers, ", then "))
		}
		return value{evidence: file + " stores " + cmp.Or(strings.Join(parts, "; "), "nothing")}
	})

const defaultLevel = "the Pod Security level of a namespace that names none is "

var podSecurityLevel = inFile("admission-control-config-file",
	func(*process) (value, error) { return value{evidence: defaultLevel + "privileged"}, nil },
	func(_ *process, _ string, content apiconfig.Admission) value {
		for _, each := range content.Plugins {
			switch {
			case each.Name != apiconfig.PodSecurity:
			case len(each.Configuration) == 0:
				return value{evidence: defaultLevel + "in " + each.Path}
			default:
				level := cmp.Or(fieldOf(each.Configuration, "defaults.enforce"), "privileged")
				exempt := cmp.Or(fieldOf(each.Configuration, "exemptions.namespaces"), "none")
				return value{evidence: defaultLevel + level + "; exempt namespaces: " + exempt}
			}
		}
		return value{evidence: defaultLevel + "privileged"}
	})
