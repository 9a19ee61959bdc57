package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/node/manual"
	"github.com/kubeferry/kubeferry/internal/strictyaml"
)

// mostMatches is about two screens of a search's results.
const mostMatches = 8

// commandTopics says where the manual describes each command. A subcommand that is not listed has its parent's.
var commandTopics = map[string]string{
	"apps":              "applications",
	"audit":             "audit",
	"certs":             "day-two/certificates",
	"certs rotate-ca":   "day-two/replace-the-cas",
	"certs rotate-keys": "day-two/replace-the-keys",
	"check":             "runbooks",
	"cluster":           "cluster",
	"etcd":              "day-two/look-at-etcd",
	"etcd backup":       "day-two/back-up",
	"etcd defrag":       "runbooks/a-full-etcd",
	"etcd recover":      "runbooks/a-lost-quorum",
	"etcd restore":      "day-two/restore",
	"fleet":             "install/over-ssh",
	"kubeconfig":        "install/access",
	"load":              "applications",
	"preflight":         "troubleshooting/preflight",
	"remove":            "day-two/remove-or-replace-a-node",
	"repair":            "runbooks",
	"reset":             "install/reset",
	"site":              "cluster-yaml",
	"site import":       "install/from-a-kubespray-inventory",
	"site recover":      "runbooks/a-lost-site-folder",
	"status":            "runbooks",
	"support":           "troubleshooting",
	"unload":            "applications/unload",
	"up":                "troubleshooting",
	"upgrade":           "runbooks/a-stuck-upgrade",
}

func topicOf(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		return ""
	}
	_, name, _ := strings.Cut(cmd.CommandPath(), " ")
	return cmp.Or(commandTopics[name], topicOf(cmd.Parent()))
}

// nameTopics ends each failure of a command, and of those beneath it, with the topic to read.
func nameTopics(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		nameTopics(sub)
	}
	run, topic := cmd.RunE, topicOf(cmd)
	if run == nil || topic == "" {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		_, isUsage := errors.AsType[cli.UsageError](err)
		if err == nil || isUsage || cmd.Context().Err() != nil {
			return err
		}
		text := err.Error()
		if finding, is := errors.AsType[reported](err); is && topic == "runbooks" { // Its details pick one of them.
			text += "\n" + finding.details
		}
		return fmt.Errorf("%w\nin the manual: nodeinstall help %s", err, cmp.Or(manual.TopicOf(text), topic))
	}
}

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND | TOPIC | WORDS]",
		Short: "Show a command's flags or a topic of the manual, or search the manual",
		Example: `  nodeinstall help                        # the commands and the topics
  nodeinstall help runbooks | less
  nodeinstall help runbooks/a-lost-disk
  nodeinstall help "has no quorum"        # some words, or a whole message`,
		RunE: func(cmd *cobra.Command, args []string) error {
			words := strings.TrimSpace(strings.Join(args, " "))
			if words == "" {
				return printContents(cmd)
			}
			command, rest, err := cmd.Root().Find(strings.Fields(strings.ToLower(words)))
			if err == nil && len(rest) == 0 {
				return printCommandHelp(command)
			}
			if topic, found := manual.Find(words); found {
				_, err := io.WriteString(cmd.OutOrStdout(), topic.Text())
				return err
			}
			return printMatches(cmd.OutOrStdout(), words)
		},
	}
}

func printContents(cmd *cobra.Command) error {
	if err := printCommandHelp(cmd.Root()); err != nil {
		return err
	}
	return cli.Report(cmd, nil, func(w io.Writer) {
		fmt.Fprintln(w, "\nTopics of the manual, for `nodeinstall help TOPIC`:")
		for _, page := range manual.Pages() {
			fmt.Fprintf(w, "  %s\t%s\n", page.Name, page.Title)
		}
	})
}

// printCommandHelp also prints a page that has the command's name, as nothing else would show it.
func printCommandHelp(cmd *cobra.Command) error {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	if err := cmd.Help(); err != nil {
		return err
	}
	switch topic := topicOf(cmd); topic {
	case "":
	case cmd.Name():
		page, _ := manual.Find(topic)
		fmt.Fprint(cmd.OutOrStdout(), "\n", page.Text())
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "\nIn the manual: nodeinstall help %s\n", topic)
	}
	return nil
}

func pageNames() (names []string) {
	for _, page := range manual.Pages() {
		names = append(names, page.Name)
	}
	return names
}

func printMatches(w io.Writer, words string) error {
	matches := manual.Search(words)
	if len(matches) == 0 && !strings.Contains(words, " ") {
		return fmt.Errorf("the manual has nothing on %q\n%s", words, strictyaml.Unknown("topic", words, pageNames()))
	}
	if len(matches) == 0 {
		return fmt.Errorf("the manual has nothing on %q; try fewer words, or list the topics with `nodeinstall help`", words)
	}
	for _, match := range matches[:min(len(matches), mostMatches)] {
		fmt.Fprintf(w, "== nodeinstall help %s\n%s\n", match.Topic, match.Text)
	}
	if more := len(matches) - mostMatches; more > 0 {
		fmt.Fprintf(w, "%d more passages have these words; add some to find fewer\n", more)
	}
	return nil
}
