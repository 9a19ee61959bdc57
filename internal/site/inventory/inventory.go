// Package inventory reads Ansible inventories, in INI and in YAML, with their
// group_vars and host_vars.
package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on input, far above real use.
const (
	MaxSize  = 4 << 20
	MaxHosts = 10_000
)

// Group is a set of hosts and other groups.
type Group struct {
	Hosts, Children []string
	Vars            Vars
	// spellings are the group's names as written, which its group_vars must match.
	spellings map[string]bool
	fileVars  Vars
}

// Inventory is a parsed file or folder. Group names are lower case, with _ for -.
type Inventory struct {
	// Hosts are in the order in which they first appear.
	Hosts  []string
	Groups map[string]*Group
	// Notes name the files that were left out, and why.
	Notes []string
	// vars are from the hosts' lines, and fileVars from host_vars.
	vars, fileVars map[string]Vars
}

func newInventory() *Inventory {
	return &Inventory{Groups: map[string]*Group{}, vars: map[string]Vars{}, fileVars: map[string]Vars{}}
}

// read adds an inventory file in either form.
func (inv *Inventory) read(data []byte) error {
	text, err := decodeText(data)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(text, vaultHeader):
		return errors.New("it is encrypted; run `ansible-vault decrypt` on a copy, and import that")
	case strings.HasPrefix(text, "#!"):
		return errors.New("it is a script, which kubeferry does not run; " +
			"save the output of `ansible-inventory -i SCRIPT --list --yaml --export` beside it, and import that file")
	case yamlStart.MatchString(text):
		return inv.readYAML(text)
	}
	return inv.readINI(text)
}

// decodeText returns a file as UTF-8 with Unix line ends.
func decodeText(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("it is larger than %d MiB", MaxSize>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// yamlStart matches text whose first line of substance opens a mapping.
var yamlStart = regexp.MustCompile(`^(\s*(#.*)?\n)*\s*(---|\{|["']?[\w-]+["']?:\s)`)

func (inv *Inventory) group(written string) (string, *Group) {
	written = strings.TrimSpace(written)
	name := strings.ReplaceAll(strings.ToLower(written), "-", "_")
	if inv.Groups[name] == nil {
		inv.Groups[name] = &Group{Vars: Vars{}, fileVars: Vars{}, spellings: map[string]bool{}}
	}
	inv.Groups[name].spellings[written] = true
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
