package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kubeferry/kubeferry/internal/host/disk"
	"github.com/kubeferry/kubeferry/internal/memo"
	"github.com/kubeferry/kubeferry/internal/node/ledger"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/internal/config"
	"github.com/kubeferry/kubeferry/pkg/internal/kit"
	"github.com/kubeferry/kubeferry/pkg/node/internal/component"
	"github.com/kubeferry/kubeferry/pkg/node/internal/state"
)

// A node's own records.
const (
	StateFile = config.Home + "/state.json"
	KitFile   = config.Home + "/node.kit"
	// SpareDir has a second copy of both.
	SpareDir = config.Home + "/spare"
	// SiteDir is the site folder of a node that was installed with no kit.
	SiteDir = config.Home + "/site"
)

// Lost says which of a node's records could not be read.
type Lost struct{ State, Kit, Ledger bool }

func spare(file string) string { return path.Join(SpareDir, path.Base(file)) }

// ParseKit reads a kit that is not encrypted.
func ParseKit(raw []byte) (*Kit, error) {
	k, err := readKit(string(raw))
	if err != nil {
		return nil, err
	}
	return &Kit{k, raw}, nil
}

// readKit remembers its results, since the agent reads the same kit in every round.
var readKit = memo.Func(func(raw string) (*kit.Kit, error) { return kit.Read(strings.NewReader(raw)) })

// LedgerFile lists what the node has changed on its host.
const LedgerFile = config.Home + "/" + ledger.FileName

// isNewer tells a format that is refused by name from damage, which is worked around.
func isNewer(err error) bool { return err != nil && strings.Contains(err.Error(), "needs a newer") }

// readRecord decodes a file, or else its spare. found is false if neither exists.
func readRecord[T any](files disk.FS, file string, decode func([]byte) (T, error)) (value T, found bool, err error) {
	for _, candidate := range []string{file, spare(file)} {
		data, readErr := files.ReadFile(candidate)
		if errors.Is(readErr, fs.ErrNotExist) {
			continue
		}
		found = true
		value, err = decode(data)
		if err == nil {
			return value, true, nil
		}
		err = fmt.Errorf("read %s: %w", candidate, err)
		if isNewer(err) {
			break
		}
	}
	return value, found, err
}

func (s *Session) load(ctx context.Context) error {
	files := s.Host.Files
	s.stamps = map[string]string{}
	s.noteStamp(KitFile)
	s.noteStamp(StateFile)
	own, hasKit, kitErr := readRecord(files, KitFile, ParseKit)
	stored, hasState, stateErr := readRecord(files, StateFile, state.Decode)
	opened, ledgerErr := ledger.Open(files, config.Home)
	for _, err := range []error{kitErr, stateErr, ledgerErr} {
		if isNewer(err) {
			return err
		}
	}
	if ledgerErr == nil {
		s.Ledger = opened
	}
	// The kit and the state are saved before any unit, so beside a unit a missing record is a lost one.
	hasUnits := len(s.Ledger.Group(component.UnitsGroup)) > 0
	begun := hasUnits || s.Host.Exists(config.UnitDir+config.Agent) || s.Host.Exists(component.EtcdGuard)
	s.Lost = Lost{
		Kit:    kitErr != nil || !hasKit && begun,
		State:  stateErr != nil || !hasState && begun,
		Ledger: ledgerErr != nil || !hasUnits && begun && !s.Host.Exists(LedgerFile),
	}
	s.State = stored
	s.Bundles.OnUse = stored.OnUse
	if own != nil {
		s.Own = own
		s.UseKit(own)
		s.noteStamp(s.Node().KubeletPair())
	}
	if s.Lost.State {
		s.State = s.Bundles.RebuildState(ctx)
		s.State.Installed = true // Even with its store gone, it may have held etcd's data.
	}
	return nil
}

func (s *Session) noteStamp(file string) {
	info, _ := s.Host.Files.Lstat(file)
	s.stamps[file] = info.Stamp
}

// IsStale reports whether the records, or the kubelet's certificate, have changed since the session read them.
func (s *Session) IsStale() bool {
	for file, stamp := range s.stamps {
		if info, _ := s.Host.Files.Lstat(file); info.Stamp != stamp {
			return true
		}
	}
	return false
}

// HasStoredKit reports whether an install has got as far as saving a kit, even if that is damaged now.
func (s *Session) HasStoredKit() bool {
	return s.Lost.Kit || s.Host.Exists(KitFile) || s.Host.Exists(spare(KitFile))
}

type recordFile struct {
	path string
	data []byte
}

// outdated returns the records that differ on disk, in the order in which they are written.
func (s *Session) outdated() ([]recordFile, error) {
	var files []recordFile
	for _, file := range slices.Sorted(maps.Keys(s.SiteFiles)) {
		files = append(files, recordFile{file, s.SiteFiles[file]})
	}
	if s.Own != nil {
		files = append(files, recordFile{KitFile, s.Own.Raw}, recordFile{spare(KitFile), s.Own.Raw})
	}
	data, err := s.State.Encode()
	files = append(files, recordFile{StateFile, data}, recordFile{spare(StateFile), data})
	return slices.DeleteFunc(files, func(f recordFile) bool {
		have, _ := s.Host.Files.ReadFile(f.path)
		return bytes.Equal(have, f.data)
	}), err
}

// Save writes the state and the node's own kit. In a dry run it does nothing.
func (s *Session) Save() error {
	files, err := s.outdated()
	if err != nil || s.Run.DryRun {
		return err
	}
	for _, f := range files {
		if err := s.Host.Files.MkdirAll(path.Dir(f.path), 0o700); err != nil {
			return err
		}
		if err := disk.Write(s.Host.Files, f.path, f.data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// SaveStep is Save as a step.
func (s *Session) SaveStep(phase string) step.Step {
	return step.Step{
		Name:  "record the node's state",
		Phase: phase,
		Check: step.Unless(func(context.Context) error {
			files, err := s.outdated()
			if len(files) > 0 {
				return fmt.Errorf("%s must be rewritten", files[0].path)
			}
			return err
		}),
		Apply: func(context.Context) error { return s.Save() },
	}
}
