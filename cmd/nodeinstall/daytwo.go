package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/pkg/node"
)

func upgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "upgrade SOURCE",
		Short:   "Move the cluster to a newer bundle",
		Long:    "Move this node to a newer bundle, full or delta. Start it on every node, in any\norder; the nodes take turns by themselves.",
		Example: "  sudo nodeinstall upgrade k8s-new.tar",
		Args:    cli.Args("SOURCE"),
	}
	operation(cmd, "did its part of the upgrade", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		return node.Upgrade(ctx, args[0], opts)
	}).network().waive().timeout(node.DefaultUpgradeTimeout)
	return cmd
}

func removeCommand() *cobra.Command {
	cmd := cli.Destructive(&cobra.Command{
		Use:     "remove NODE",
		Short:   "Take another node, dead or alive, out of Kubernetes and etcd",
		Example: "  sudo nodeinstall remove w2",
		Args:    cli.Args("NODE"),
	})
	operation(cmd, "removed the node", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		if err := confirmed(cmd, opts, "Drain "+args[0]+" and take it out of the cluster?"); err != nil {
			return nil, err
		}
		return node.Remove(ctx, args[0], opts)
	}).timeout(node.DefaultTimeout)
	return cmd
}

func etcdCommand() *cobra.Command {
	return group("etcd", "Back up and restore etcd", backupCommand(), restoreCommand())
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
	flags.StringVarP(&b.Output, "output", "o", "", "the `file` to write (default: a new one in etcd.backups.dir)")
	flags.StringArrayVar(&b.Recipients, "recipient", nil, "encrypt to this age public `key` (repeatable)")
	flags.BoolVar(&b.Encrypt, "encrypt", false, "encrypt with a passphrase")
	flags.BoolVar(&o.DryRun, "dry-run", false, "check that a backup could be taken, and write none")
	o.cmd.MarkFlagsMutuallyExclusive("recipient", "encrypt")
	o.Passphrase = passphrase(o.cmd, true)
	o.cmd.RunE = func(cmd *cobra.Command, _ []string) error {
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
		Use:     "restore BACKUP",
		Short:   "Rebuild etcd from a backup; run it on every member",
		Example: "  sudo nodeinstall etcd restore dc1.backup\n  sudo nodeinstall etcd restore dc1.backup --bundle k8s.tar --kit site/kits   # on a new host",
		Args:    cli.Args("BACKUP"),
	})
	cmd.Flags().StringVar(&r.Bundle, "bundle", "", "install this host from this `SOURCE`, if it is not a node")
	cmd.Flags().StringVar(&r.IdentityFile, "identity", "", "decrypt with the age key in this `file`")
	cmd.Flags().StringVar(&r.Label, "label", "", "a `word`, the same on every member, to restore a backup that was restored before")
	operation(cmd, "restored", func(ctx context.Context, args []string, opts node.Options) (*node.Result, error) {
		if err := confirmed(cmd, opts, "Take the cluster back to this backup? This member's data is moved aside."); err != nil {
			return nil, err
		}
		r.Backup = args[0]
		return node.Restore(ctx, r, opts)
	}).kit().network().waive().timeout(node.DefaultTimeout)
	return cmd
}
