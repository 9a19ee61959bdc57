package plan

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
)

// flannelPluginStep takes the plugin out of its image. An init container would hold flannel up for a second.
func (p *plan) flannelPluginStep() step.Step {
	s := p.s
	files := s.Host.Files
	program := config.FlannelPlugin().Program
	const mode = 0o755
	fromImage := func(ctx context.Context) ([]byte, error) {
		return s.Bundles.ImageFile(ctx, s.State.Node, "flannel-cni-plugin", "flannel")
	}
	return step.Step{
		Name:  "install flannel's plugin",
		Phase: "node",
		Check: step.Unless(func(ctx context.Context) error {
			info, err := files.Lstat(program)
			if err != nil {
				return fmt.Errorf("%s is missing", program)
			}
			want, err := fromImage(ctx)
			if err != nil {
				return step.Unknown(err)
			}
			if have, _ := files.ReadFile(program); !bytes.Equal(have, want) || info.Mode != mode {
				return fmt.Errorf("%s is not the bundle's", program)
			}
			return nil
		}),
		Apply: func(ctx context.Context) error {
			plugin, err := fromImage(ctx)
			if err != nil {
				return err
			}
			if err := files.MkdirAll(path.Dir(program), 0o755); err != nil {
				return err
			}
			return disk.Write(files, program, plugin, mode)
		},
	}
}
