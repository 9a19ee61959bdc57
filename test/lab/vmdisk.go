package lab

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/kubeferry/kubeferry/test/lab/internal/command"
)

// createDisk makes the host's layer over the shared image, its swap disk and cloud-init's seed.
func (h virtualMachine) createDisk(ctx context.Context) error {
	if err := os.MkdirAll(h.path(), 0o700); err != nil {
		return err
	}
	userData := cmp.Or(h.lab.state.VM.UserData, "#cloud-config\n")
	if err := os.WriteFile(h.path("user-data"), []byte(userData), 0o600); err != nil {
		return err
	}
	return h.script(ctx, `qemu-img create -q -f qcow2 -F raw -b "$1" root.qcow2
truncate -s 512M swap.img
mkswap -q -L swap swap.img
echo "instance-id: $2" >meta-data
mkfs.vfat -C -n CIDATA seed.img 2048
mcopy -i seed.img user-data meta-data ::`, filepath.Join(h.lab.state.Root, "root.img"), h.Name)
}

// fillStick copies the media, as it is now, to a FAT32 disk. Hidden files at its top stay behind.
func (h virtualMachine) fillStick(ctx context.Context) error {
	if h.media() == "" {
		return nil
	}
	return h.script(ctx, `rm -f stick.img
truncate -s 16G stick.img
mkfs.vfat -F 32 -n KUBEFERRY stick.img
find "$1" -mindepth 1 -maxdepth 1 ! -name '.*' -exec mcopy -s -i stick.img {} :: ';'`, h.media())
}

// drives honour the host's syncs on its root disk: QEMU itself holds back changes to a qcow2 file until one comes.
func (h virtualMachine) drives() []string {
	drives := []string{
		"file=root.qcow2,format=qcow2,cache=writeback",
		"file=swap.img,format=raw,cache=unsafe",
		"file=seed.img,format=raw,readonly=on",
	}
	if h.media() != "" {
		drives = append(drives, "file=stick.img,format=raw,readonly=on")
	}
	return drives
}

// script runs in the host's folder on this machine.
func (h virtualMachine) script(ctx context.Context, script string, args ...string) error {
	cmd := command.New(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = h.path()
	return command.Run(cmd)
}
