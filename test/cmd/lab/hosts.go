package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/kubeferry/kubeferry/test/lab"
)

func newUp(name *string) *cobra.Command {
	var opts lab.Options
	var virtual bool
	var vm lab.VM
	cmd := &cobra.Command{
		Use:   "up HOST...",
		Short: "Start hosts, in place of any lab of the same name",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.Name, opts.Hosts, opts.Log = *name, args, cmd.ErrOrStderr()
			if virtual || cmd.Flags().Changed("profile") || vm.KVM {
				opts.VM = &vm
			}
			l, err := lab.Up(cmd.Context(), opts)
			if err != nil {
				return err
			}
			for _, h := range l.Hosts() {
				fmt.Println(h.Address, h.Name)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&opts.Media, "media", "", "a `folder` to mount read-only at /media/usb")
	cmd.Flags().StringSliceVar(&opts.Packages, "package", nil, "extra Debian `packages` for the hosts")
	cmd.Flags().BoolVar(&virtual, "vm", false, "start virtual machines, and not containers")
	cmd.Flags().StringVar(&vm.Profile, "profile", "stock", "the machines' `conditions`: stock, rhel, ubuntu or arm64")
	cmd.Flags().BoolVar(&vm.KVM, "kvm", false, "run the virtual machines on KVM, and do not emulate them")
	return cmd
}

func newDown(name *string) *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "Remove the lab, or what a killed one left", Args: cobra.NoArgs}
	all := cmd.Flags().Bool("all", false, "remove every lab")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*all {
			return lab.Remove(cmd.Context(), *name)
		}
		names, err := lab.Names()
		if err != nil {
			return err
		}
		return lab.Remove(cmd.Context(), names...)
	}
	return cmd
}

func newShell(name *string) *cobra.Command {
	return &cobra.Command{
		Use:   "shell HOST [-- COMMAND...]",
		Short: "Open a root shell in a host, or run a command there",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := openHost(*name, args[0])
			if err != nil {
				return err
			}
			argv := args[1:]
			if len(argv) == 0 {
				argv = []string{"bash", "--login"}
			}
			start := h.Command
			if isTerminal(os.Stdin) && isTerminal(os.Stdout) {
				start = h.Terminal
			}
			inside := start(cmd.Context(), argv[0], argv[1:]...)
			inside.Stdin, inside.Stdout, inside.Stderr = os.Stdin, os.Stdout, os.Stderr
			err = inside.Run()
			if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
				return exitCode(exit.ExitCode())
			}
			return err
		},
	}
}

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

func newHostAction(name *string, verb, short string, act func(*lab.Host, context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " HOST",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := openHost(*name, args[0])
			if err != nil {
				return err
			}
			return act(h, cmd.Context())
		},
	}
}

func openHost(labName, hostName string) (*lab.Host, error) {
	l, err := lab.Open(labName)
	if err != nil {
		return nil, err
	}
	h := l.Host(hostName)
	if h == nil {
		return nil, fmt.Errorf("find host %s: lab %s has none of that name", hostName, labName)
	}
	return h, nil
}
