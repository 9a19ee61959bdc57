package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/pkg/cluster"
)

// protections are what kubeadm puts in the API server's list flags. A user's
// list would replace them, after which a kubelet could edit other nodes.
var protections = map[string][]string{
	"enable-admission-plugins": {"NodeRestriction"},
	"authorization-mode":       {"Node", "RBAC"},
}

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// protected returns a user's flags for the API server with the protections
// merged in, but for a plugin that the user has switched off by name.
func protected(users cluster.Args) cluster.Args {
	args := maps.Clone(users)
	disabled := items(users["disable-admission-plugins"])
	for flag, required := range protections {
		list, given := users[flag]
		lacking := slices.DeleteFunc(slices.Clone(required), func(item string) bool {
			return slices.Contains(items(list), item) || slices.Contains(disabled, item)
		})
		if given && len(lacking) > 0 {
			args[flag] = strings.Join(append(lacking, items(list)...), ",")
		}
	}
	return args
}

// protectedPatch does the same for flags in kubeadm.config, whose list replaces
// kubeferry's own, and with it the flag without which no secret can be read.
func protectedPatch(patch cluster.Patch, eventsOverride string) cluster.Patch {
	var users struct {
		APIServer struct{ ExtraArgs []arg }
	}
	encoded, _ := json.Marshal(patch) // It was read from JSON.
	if json.Unmarshal(encoded, &users) != nil || users.APIServer.ExtraArgs == nil {
		return nil
	}
	var list []arg
	given := cluster.Args{}
	for _, a := range users.APIServer.ExtraArgs {
		if earlier, repeated := given[a.Name]; repeated && protections[a.Name] != nil {
			given[a.Name] = strings.Join(items(earlier+","+a.Value), ",") // The API server would join them too.
			continue
		}
		given[a.Name] = a.Value
		list = append(list, a)
	}
	safe := protected(given)
	for i, a := range list {
		if protections[a.Name] != nil {
			list[i].Value = safe[a.Name]
		}
	}
	if _, has := given["encryption-provider-config"]; !has {
		list = append(list, arg{"encryption-provider-config", encryptionConfig})
	}
	return cluster.Patch{"apiServer": cluster.Patch{"extraArgs": listWithOverride(list, eventsOverride)}}
}
