package main

import (
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubeferry/kubeferry/internal/cli"
	"github.com/kubeferry/kubeferry/internal/volume"
	"github.com/kubeferry/kubeferry/pkg/bundler"
)

// partSize is the value of a flag such as --split.
type partSize int64

func (s *partSize) Type() string   { return "size" }
func (s *partSize) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *partSize) Set(text string) error {
	size, err := volume.ParseSize(text)
	*s = partSize(size)
	return err
}

func splitFlag(cmd *cobra.Command, name string, to *bundler.Destination) {
	cmd.Flags().Var((*partSize)(&to.PartSize), name, "write parts of this `size`, such as 700MB or 4GiB (which fits FAT32)")
}

func keyFlag(cmd *cobra.Command, to *bundler.Destination) {
	cmd.Flags().Var((*cli.NotEmpty)(&to.Key), "key",
		"sign with this private key `file`; COSIGN_PASSWORD opens an encrypted one")
	to.Password = password()
}

func password() []byte { return []byte(os.Getenv("COSIGN_PASSWORD")) }
