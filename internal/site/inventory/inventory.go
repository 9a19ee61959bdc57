// Package inventory reads Ansible inventories, in INI and in YAML.
package inventory

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input, far above real use.
const (
	MaxSize  = 4 << 20
	MaxHosts = 10_000
)

// Vars are variables, each as YAML text. Ansible's INI values are Python
// literals, which YAML reads too.
type Vars map[string]string

// Group is a set of hosts and other groups.
type Group struct {
	Hosts, Children []string
	Vars            Vars
}

// Inventory is a parsed file. Group names are lower case, with _ for -.
type Inventory struct {
	// Hosts are in the order in which they first appear.
	Hosts  []string
	Groups map[string]*Group
	vars   map[string]Vars
}

// Parse reads an inventory in either form.
func Parse(data []byte) (*Inventory, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil {
		return nil, err
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	inv := &Inventory{Groups: map[string]*Group{}, vars: map[string]Vars{}}
	if yamlStart.MatchString(text) {
		return inv, inv.readYAML(text)
	}
	return inv, inv.readINI(text)
}

// yamlStart matches text whose first line of substance opens a mapping.
var yamlStart = regexp.MustCompile(`^(\s*(#.*)?\n)*\s*(---|\{|["']?[\w-]+["']?:\s)`)

func (inv *Inventory) group(name string) (string, *Group) {
	name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
	if inv.Groups[name] == nil {
		inv.Groups[name] = &Group{Vars: Vars{}}
	}
	return name, inv.Groups[name]
}

var port = regexp.MustCompile(`:\d+$`)

func (inv *Inventory) add(g *Group, pattern string, vars Vars) error {
	names, err := expand(port.ReplaceAllString(pattern, ""))
	for _, name := range names {
		if inv.vars[name] == nil {
			inv.vars[name], inv.Hosts = Vars{}, append(inv.Hosts, name)
		}
		maps.Copy(inv.vars[name], vars)
		g.Hosts = append(g.Hosts, name)
	}
	if len(inv.Hosts) > MaxHosts || len(g.Hosts) > 10*MaxHosts {
		return errTooMany
	}
	return err
}

var (
	hostRange  = regexp.MustCompile(`\[(\d*|[a-zA-Z]):(\d+|[a-zA-Z])(?::(\d+))?\]`)
	errTooMany = fmt.Errorf("it names more than %d hosts", MaxHosts)
)

// expand unrolls ranges such as node[01:10] and n[a:c].
func expand(pattern string) ([]string, error) {
	at := hostRange.FindStringSubmatchIndex(pattern)
	if at == nil {
		if strings.ContainsAny(pattern, "[]") {
			return nil, fmt.Errorf("%.80q has a malformed range", pattern)
		}
		return []string{pattern}, nil
	}
	parts := hostRange.FindStringSubmatch(pattern)
	from, fromErr := strconv.Atoi("0" + parts[1])
	to, toErr := strconv.Atoi(parts[2])
	stride, _ := strconv.Atoi(parts[3])
	format := "%d"
	if len(parts[1]) > 1 && parts[1][0] == '0' {
		format = "%0" + strconv.Itoa(len(parts[1])) + "d"
	}
	if fromErr != nil && toErr != nil {
		from, to, format = int(parts[1][0]), int(parts[2][0]), "%c"
	}
	if (fromErr == nil) != (toErr == nil) || from > to || len(pattern) > 253 {
		return nil, fmt.Errorf("%.80q has a malformed range", pattern)
	}
	rests, err := expand(pattern[at[1]:])
	if err != nil {
		return nil, err
	}
	var names []string
	for i := from; i <= to && i >= from; i += max(stride, 1) {
		for _, rest := range rests {
			names = append(names, pattern[:at[0]]+fmt.Sprintf(format, i)+rest)
		}
		if len(names) > MaxHosts {
			return nil, errTooMany
		}
	}
	return names, nil
}

// Members returns the hosts of a group and of all groups below it.
func (inv *Inventory) Members(name string) map[string]bool {
	members, seen := map[string]bool{}, map[string]bool{}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		if g := inv.Groups[queue[0]]; g != nil && !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, g.Children...)
			for _, host := range g.Hosts {
				members[host] = true
			}
		}
	}
	return members
}

// Resolved returns each host's variables: its own, over those of its groups,
// with a smaller group's over a larger one's. The hosts of the groups in
// computed count as members of that group too, as Kubespray makes them.
func (inv *Inventory) Resolved(computed string, of ...string) map[string]Vars {
	_, g := inv.group(computed)
	g.Children = append(g.Children, of...)
	_, all := inv.group("all")
	all.Hosts = inv.Hosts
	members := map[string]map[string]bool{}
	for name, g := range inv.Groups {
		if len(g.Vars) > 0 {
			members[name] = inv.Members(name)
		}
	}
	order := slices.Sorted(maps.Keys(members))
	slices.SortStableFunc(order, func(a, b string) int { return len(members[b]) - len(members[a]) })
	resolved := map[string]Vars{}
	for _, host := range inv.Hosts {
		resolved[host] = Vars{}
		for _, name := range order {
			if members[name][host] {
				maps.Copy(resolved[host], inv.Groups[name].Vars)
			}
		}
		maps.Copy(resolved[host], inv.vars[host])
	}
	return resolved
}

// Take decodes a variable into out and removes it. One that does not fit, such
// as a template, stays.
func (v Vars) Take(name string, out any) bool {
	text, set := v[name]
	if !set || strings.Contains(text, "{{") || yaml.Unmarshal([]byte(text), out) != nil {
		return false
	}
	delete(v, name)
	return true
}
