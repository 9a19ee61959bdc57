// Package podnet lends this process a pod's place in the network. It needs no
// image and no API, so a worker can test its pods' traffic with no rights in the cluster.
package podnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/vishvananda/netns"

	"github.com/kubeferry/kubeferry/internal/host/command"
)

// visitor is the same on every visit, so that each releases the address that a killed one kept.
const visitor = "kubeferry-visit"

const detachTimeout = 30 * time.Second

// Plugin is the CNI plugin that connects pods.
type Plugin struct {
	Program string
	// Config is the JSON on its standard input.
	Config string
}

// Dial connects from inside the pod network.
type Dial func(ctx context.Context, protocol, address string) (net.Conn, error)

// Visit attaches a new network namespace as containerd would a pod's, and removes it after use.
// The namespace has no name, so the kernel removes it and its link if the process dies.
func Visit(ctx context.Context, plugin Plugin, use func(Dial) error) error {
	var namespace netns.NsHandle
	err := onSpareThread(func() (err error) {
		namespace, err = netns.New()
		return err
	})
	if err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	defer namespace.Close()
	if err := plugin.call(ctx, "DEL", namespace); err != nil {
		return err
	}
	err = plugin.call(ctx, "ADD", namespace)
	if err == nil {
		err = use(dialFrom(namespace))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), detachTimeout)
	defer cancel()
	return errors.Join(err, plugin.call(ctx, "DEL", namespace))
}

func (p Plugin) call(ctx context.Context, verb string, namespace netns.NsHandle) error {
	cmd := command.New(p.Program)
	cmd.Stdin = strings.NewReader(p.Config)
	cmd.Env = []string{
		"CNI_COMMAND=" + verb,
		"CNI_CONTAINERID=" + visitor,
		"CNI_IFNAME=eth0",
		"CNI_PATH=" + path.Dir(p.Program),
		fmt.Sprintf("CNI_NETNS=/proc/%d/fd/%d", os.Getpid(), namespace),
	}
	out, err := command.Local{}.Run(ctx, cmd)
	if err != nil { // A plugin explains itself on its standard output.
		return fmt.Errorf("%w%s", err, strings.Join(strings.Fields(string(out)), " "))
	}
	return nil
}

func dialFrom(namespace netns.NsHandle) Dial {
	return func(ctx context.Context, protocol, address string) (conn net.Conn, err error) {
		err = onSpareThread(func() error {
			if err := netns.Set(namespace); err != nil {
				return err
			}
			conn, err = (&net.Dialer{}).DialContext(ctx, protocol, address)
			return err
		})
		return conn, err
	}
}

// onSpareThread lets do change its thread's network namespace. The thread then goes back, rather
// than end: the kernel would kill the programs that it had started earlier.
func onSpareThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			runtime.UnlockOSThread()
			result <- err
			return
		}
		defer home.Close()
		err = do()
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}
