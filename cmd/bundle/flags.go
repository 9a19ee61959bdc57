package main

import (
	"errors"
	"os"
	"strconv"

	"github.com/spf13/cobra"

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

// required is the value of a flag that may be left out but not empty: with an
// unset variable, --key "$KEY" must not quietly mean no key.
type required string

func (r *required) Type() string   { return "string" }
func (r *required) String() string { return string(*r) }

func (r *required) Set(text string) error {
	if *r = required(text); text == "" {
		return errors.New("it is empty")
	}
	return nil
}

func splitFlag(cmd *cobra.Command, name string, to *bundler.Destination) {
	cmd.Flags().Var((*partSize)(&to.PartSize), name, "write parts of this `size`, such as 700MB or 4GiB (which fits FAT32)")
}

func keyFlag(cmd *cobra.Command, to *bundler.Destination) {
	cmd.Flags().Var((*required)(&to.Key), "key", "sign with this private key `file`; COSIGN_PASSWORD opens an encrypted one")
	to.Password = password()
}

func password() []byte { return []byte(os.Getenv("COSIGN_PASSWORD")) }
