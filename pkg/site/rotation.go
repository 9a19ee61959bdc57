package site

import (
	"fmt"

	"github.com/kballard/go-shellquote"

	"github.com/kubeferry/kubeferry/pkg/internal/kit"
)

// stages is the number of stages in a rotation. Each accepts what the stages
// before and after it sign with, so nodes one stage apart work together.
const stages = 3

// Rotation is a kind of change that a site makes in three stages.
type Rotation string

// The kinds of rotation.
const (
	CARotation  Rotation = "CA rotation"
	KeyRotation Rotation = "key rotation"
)

// Command returns the command line that writes a stage into a site folder.
func (r Rotation) Command(dir string, stage int) string {
	verb := "rotate-ca"
	if r == KeyRotation {
		verb = "rotate-keys"
	}
	return fmt.Sprintf("nodeinstall certs %s --site %s --stage %d", verb, shellquote.Join(dir), stage)
}

func (r Rotation) noSuchStage(stage int) error {
	return fmt.Errorf("a %s has the stages 1, 2 and 3, not %d", r, stage)
}

// wrongStage refuses a stage that is neither the epoch's nor the next.
func (r Rotation) wrongStage(f *folder, epoch int) error {
	next := r.Command(f.Dir, kit.StageNumber(epoch+1))
	if epoch == 0 {
		return fmt.Errorf("cannot write stage %d: no %s has started in %s\nstart one with `%s`", f.Stage, r, f.Dir, next)
	}
	who := "node"
	if r == KeyRotation {
		who = "control plane"
	}
	return fmt.Errorf("cannot write stage %d: %s is at %s stage %d of 3\n"+
		"repeat that stage with --stage %[4]d, or when every %s has finished it, run `%s`",
		f.Stage, f.Dir, r, kit.StageNumber(epoch), who, next)
}
