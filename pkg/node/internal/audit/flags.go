package audit

import (
	"regexp"
	"strings"
)

// flags are a command line's values by name, in the order in which they were given.
type flags map[string][]string

// flagWord leaves out "-" and negative numbers, which are values.
var flagWord = regexp.MustCompile(`^--?[A-Za-z]`)

// parseFlags reads the arguments of a program that has accepted them. None of the programs
// takes operands, so a word after a flag is that flag's value, and a flag with no value is a switch.
func parseFlags(words []string) flags {
	parsed := flags{}
	for i, word := range words {
		if word == "--" {
			break
		}
		if !flagWord.MatchString(word) {
			continue
		}
		name, text, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !joined {
			text = "true"
			if i+1 < len(words) && words[i+1] != "--" && !flagWord.MatchString(words[i+1]) {
				text = words[i+1]
			}
		}
		name = strings.ReplaceAll(name, "_", "-") // Kubernetes takes both.
		parsed[name] = append(parsed[name], text)
	}
	return parsed
}

// last returns the value that counts, of a flag that is not a list.
func (f flags) last(name string) string {
	if len(f[name]) == 0 {
		return ""
	}
	return f[name][len(f[name])-1]
}

func splitAtNul(data []byte) []string {
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

// etcdVariables keeps those that etcd reads, which is the first of each name.
func etcdVariables(environment []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environment {
		name, text, _ := strings.Cut(entry, "=")
		if _, seen := variables[name]; !seen && strings.HasPrefix(name, "ETCD_") {
			variables[name] = text
		}
	}
	return variables
}

func etcdVariable(flag string) string {
	return "ETCD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
