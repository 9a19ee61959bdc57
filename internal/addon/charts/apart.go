package charts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/kubeferry/kubeferry/internal/addon/objects"
)

// The limits of one rendering.
const (
	TimeLimit   = time.Minute
	MemoryLimit = 1 << 30
	// stackLimit leaves room for the 1,000 nested includes that Helm allows.
	stackLimit = 64 << 20
)

// A running template cannot be stopped, so it runs in a copy of this program,
// which this variable turns into a renderer before main starts.
const rendererVariable = "KUBEFERRY_RENDER_WITHIN"

// timeLimit is a variable for the tests' sake.
var timeLimit = TimeLimit

func init() {
	if limit, err := time.ParseDuration(os.Getenv(rendererVariable)); err == nil {
		serve(limit)
	}
}

type answer struct {
	Texts texts
	Error string
}

const runaway = "; look for a template that calls itself, or for a very long loop"

var errMemory = fmt.Errorf("rendering needs more than the limit of %d MiB of memory"+runaway, MemoryLimit>>20)

func (r Release) renderApart(ctx context.Context) (texts, error) {
	self, err := os.Executable()
	if err != nil {
		return texts{}, err
	}
	var question, reply, complaints bytes.Buffer
	if err := json.NewEncoder(&question).Encode(r); err != nil {
		return texts{}, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), rendererVariable+"="+timeLimit.String())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &question, &reply, &complaints
	err = cmd.Run()
	switch {
	case ctx.Err() != nil:
		return texts{}, context.Cause(ctx)
	case bytes.Contains(complaints.Bytes(), []byte("fatal error: stack overflow")):
		return texts{}, fmt.Errorf("templates nest past the limit of %d MiB of stack"+runaway, stackLimit>>20)
	case bytes.Contains(complaints.Bytes(), []byte("out of memory")):
		return texts{}, errMemory
	case err != nil:
		return texts{}, fmt.Errorf("render the chart: %w", err)
	}
	var a answer
	if err := json.NewDecoder(&reply).Decode(&a); err != nil {
		return texts{}, fmt.Errorf("render the chart: %w", err)
	}
	if a.Error != "" {
		return texts{}, errors.New(a.Error)
	}
	return a.Texts, nil
}

// serve renders the release on standard input, and ends the process.
func serve(limit time.Duration) {
	time.Local = time.UTC // Sprig's dates would differ from one desk to the next.
	debug.SetMemoryLimit(MemoryLimit * 3 / 4)
	debug.SetMaxStack(stackLimit)
	answers := make(chan answer, 2)
	go func() { answers <- answer{Error: watchLimits(limit).Error()} }()
	go func() {
		rendered, err := renderInput()
		if err != nil {
			answers <- answer{Error: err.Error()}
			return
		}
		answers <- answer{Texts: rendered}
	}()
	if json.NewEncoder(os.Stdout).Encode(<-answers) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func renderInput() (texts, error) {
	var r Release
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return texts{}, err
	}
	rendered, err := r.renderHere()
	size := 0
	for _, text := range rendered.Templates {
		size += len(text)
	}
	if size > objects.MaxSize {
		return texts{}, fmt.Errorf("its objects are past the limit of %d MiB", objects.MaxSize>>20)
	}
	return rendered, err
}

// watchLimits returns when one is passed.
func watchLimits(limit time.Duration) error {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for start := time.Now(); time.Since(start) < limit; time.Sleep(20 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64()-samples[1].Value.Uint64() > MemoryLimit {
			return errMemory
		}
	}
	return fmt.Errorf("rendering takes longer than the limit of %s"+runaway, limit)
}
