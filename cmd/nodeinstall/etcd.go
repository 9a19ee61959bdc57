package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/ui"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func etcdCommand() *cobra.Command {
	return group("etcd", "Inspect, back up, restore and recover etcd",
		etcdStatusCommand(), defragCommand(), backupCommand(), restoreCommand(), recoverCommand())
}

func etcdStatusCommand() *cobra.Command {
	return cli.Reporting(&cobra.Command{
		Use:     "status",
		Short:   "Show the members, their sizes and alarms, and compare their data",
		Example: "  sudo nodeinstall etcd status",
		Args:    cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := node.EtcdStatus(cmd.Context())
			if err != nil {
				return err
			}
			finding := fmt.Sprintf("etcd is not healthy\n%v", r.Err())
			return report(cmd, r, len(r.Problems) > 0, finding, func(w io.Writer) { printMembers(w, r) })
		},
	})
}

func printMembers(w io.Writer, r *node.EtcdReport) {
	if len(r.Members) == 0 {
		return
	}
	fmt.Fprintln(w, "NAME\tADDRESS\tSTATE\tVERSION\tSIZE\tIN USE\tQUOTA\tHASH\tALARMS")
	for _, m := range r.Members {
		alarms := cmp.Or(strings.Join(m.Alarms, ","), "none")
		if m.Error != "" {
			fmt.Fprintf(w, "%s\t%s\t%s\t-\t-\t-\t-\t-\t%s\n", m.Name, m.Address, memberState(m), alarms)
			continue
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", m.Name, m.Address, memberState(m), m.Version,
			ui.Size(m.Size), ui.Size(m.InUse), ui.Size(m.Quota), cmp.Or(m.Hash, "-"), alarms)
	}
	fmt.Fprintf(w, "cluster ID %s; the hashes are at revision %d\n", r.Cluster, r.HashRevision)
}

func memberState(m node.EtcdMember) string {
	switch {
	case m.Learner:
		return "learner"
	case m.Error != "":
		return "down"
	case m.Leader:
		return "leader"
	}
	return "follower"
}

func defragCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "defrag",
		Short:   "Compact etcd, defragment its members in turn, and clear the alarm of a full etcd",
		Example: "  sudo nodeinstall etcd defrag",
		Args:    cli.Args(),
	}
	operation(cmd, "defragmented etcd", func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		return node.EtcdDefrag(ctx, opts)
	}).timeout(node.DefaultTimeout)
	return cmd
}

func recoverCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:   "recover",
		Short: "Rebuild a lost quorum from this member's data",
		Long: `Make this member a new etcd cluster, from its own data. Use it when most members
are lost for good. Then run "nodeinstall repair" on each other member that still
exists, and "nodeinstall remove" for each that does not.`,
		Example: "  sudo nodeinstall etcd recover",
		Args:    cli.Args(),
	})
	without := cmd.Flags().StringSlice("without", nil, "give up the data of these `members`, whose hosts are up")
	operation(cmd, "recovered etcd", func(ctx context.Context, _ []string, opts node.Options) (*node.Result, error) {
		const question = "Rebuild etcd from this member alone? Writes that only the others hold are given up."
		if err := confirmed(cmd, opts, question); err != nil {
			return nil, err
		}
		opts.Without = *without
		return node.EtcdRecover(ctx, opts)
	}).timeout(node.DefaultTimeout)
	return cmd
}

func backupCommand() *cobra.Command {
	var b node.BackupOptions
	o := &options{cmd: cli.Reporting(&cobra.Command{
		Use:     "backup",
		Short:   "Write a verified snapshot, with this node's kit",
		Example: "  sudo nodeinstall etcd backup\n  sudo nodeinstall etcd backup -o /mnt/dc1.backup --encrypt",
		Args:    cli.Args(),
	})}
	flags := o.cmd.Flags()
	flags.VarP((*cli.OutputFile)(&b.Output), "output", "o", "the `file` to write (default: a new one in etcd.backups.dir)")
	flags.StringArrayVar(&b.Recipients, "recipient", nil, "encrypt to this age public `key` (repeatable)")
	flags.BoolVar(&b.Encrypt, "encrypt", false, "encrypt with a passphrase")
	flags.BoolVar(&o.DryRun, "dry-run", false, "check that a backup could be taken, and write none")
	o.cmd.MarkFlagsMutuallyExclusive("recipient", "encrypt")
	o.Passphrase = passphrase(o.cmd, true)
	o.cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := requireEncrypt(cmd); err != nil {
			return err
		}
		made, err := node.Backup(cmd.Context(), b, o.get())
		if err != nil {
			return err
		}
		return cli.Report(cmd, made, func(w io.Writer) {
			if o.DryRun {
				fmt.Fprint(w, "dry run: would write ")
			}
			fmt.Fprintln(w, made.Path)
		})
	}
	return o.cmd
}

func restoreCommand() *cobra.Command {
	var r node.RestoreOptions
	cmd := cli.Destructive(&cobra.Command{
		Use:   "restore BACKUP",
		Short: "Rebuild etcd from a backup; run it on every member",
		Example: "  sudo nodeinstall etcd restore dc1.backup\n" +
			"  sudo nodeinstall etcd restore dc1.backup --bundle k8s.tar --kit site/kits   # on a new host",
		Args: cli.Args("BACKUP"),
	})
	cmd.Flags().StringVar(&r.Bundle, "bundle", "", "install this host from this `SOURCE`, if it is not a node")
	cmd.Flags().StringVar(&r.IdentityFile, "identity", "", "decrypt with the age key in this `file`")
	cmd.Flags().StringVar(&r.Label, "label", "",
		"a `word`, the same on every member, to restore a backup that was restored before")
	operation(cmd, "restored", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		const question = "Take the cluster back to this backup? This member's data is moved aside."
		if err := confirmed(cmd, opts, question); err != nil {
			return nil, err
		}
		r.Backup = args[0]
		return node.Restore(ctx, r, opts)
	}).kit().network().waive().timeout(node.DefaultTimeout)
	return cmd
}
