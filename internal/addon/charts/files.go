// Package charts reads Helm charts and renders them with no cluster.
package charts

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// File is one file of a chart, by its path from the chart's folder.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Files is a chart, with its subcharts unpacked. It has no dates and no
// compression, so one chart always gives the same bytes.
type Files []File

// Read reads a chart's folder or its .tgz.
func Read(name string) (Files, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return Unpack(f)
	}
	// Helm applies .helmignore. It may then refuse a file that tidy drops, so its verdict waits for Load.
	c, err := loader.LoadDir(name)
	if c == nil || len(c.Raw) == 0 {
		return nil, err
	}
	var files Files
	for _, f := range c.Raw {
		files = append(files, File{f.Name, f.Data})
	}
	return files.tidy()
}

// Unpack reads a chart's .tgz.
func Unpack(packed io.Reader) (Files, error) {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return nil, fmt.Errorf("it is not a packed chart: %w", err)
	}
	limited := &io.LimitedReader{R: unzipped, N: archive.MaxDecompressedChartSize}
	var files Files
	for r := tar.NewReader(limited); ; {
		file, err := nextFile(r)
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("unpacked, it is past Helm's limit of %d MiB", archive.MaxDecompressedChartSize>>20)
		case errors.Is(err, io.EOF):
			return files.tidy()
		case err != nil:
			return nil, fmt.Errorf("it is not a packed chart: %w", err)
		}
		files = append(files, file)
	}
}

func nextFile(r *tar.Reader) (File, error) {
	for {
		header, err := r.Next()
		if err != nil {
			return File{}, err
		}
		full := path.Clean(strings.ReplaceAll(header.Name, `\`, "/"))
		if header.Typeflag != tar.TypeReg || fromFinder(full) {
			continue
		}
		folder, name, inFolder := strings.Cut(full, "/")
		if !inFolder || folder == "" || folder == ".." {
			return File{}, fmt.Errorf("%s is outside the chart's folder; pack it with `helm package`", header.Name)
		}
		data, err := io.ReadAll(r)
		return File{name, bytes.TrimPrefix(data, []byte("\ufeff"))}, err
	}
}

// fromFinder reports whether macOS added a file.
func fromFinder(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "._") || base == ".DS_Store" || strings.HasPrefix(name, "__MACOSX/")
}

var packedSubchart = regexp.MustCompile(`^(charts/[^/]+/)*charts/[^/]+\.tgz$`)

func (files Files) tidy() (Files, error) {
	var tidied Files
	for _, f := range files {
		switch {
		case fromFinder(f.Name):
		case packedSubchart.MatchString(f.Name):
			subchart, err := Unpack(bytes.NewReader(f.Data))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.Name, err)
			}
			tidied = tidied.With(strings.TrimSuffix(f.Name, ".tgz"), subchart)
		default:
			tidied = append(tidied, f)
		}
	}
	if tidied.size() > archive.MaxDecompressedChartSize {
		return nil, fmt.Errorf("with its subcharts, it is past the limit of %d MiB", archive.MaxDecompressedChartSize>>20)
	}
	return tidied, nil
}

func (files Files) size() (size int64) {
	for _, f := range files {
		size += int64(len(f.Data))
	}
	return size
}

// With adds a subchart's files in a folder.
func (files Files) With(folder string, subchart Files) Files {
	for _, f := range subchart {
		files = append(files, File{folder + "/" + f.Name, f.Data})
	}
	return files
}

// UnixLines returns the chart with LF line ends in the text files that change accepts.
func (files Files) UnixLines(change func(name string) bool) Files {
	files = slices.Clone(files)
	for i, f := range files {
		if change(f.Name) && utf8.Valid(f.Data) && !bytes.Contains(f.Data, []byte{0}) {
			files[i].Data = bytes.ReplaceAll(f.Data, []byte("\r\n"), []byte("\n"))
		}
	}
	return files
}

var remoteReference = regexp.MustCompile(`"\$ref"\s*:\s*"(?i:https?|file):`)

// Offline returns the chart in name order, and without the values schemas that
// refer to a URL. Helm would fetch that, unpinned at the desk and in vain on site.
func (files Files) Offline() Files {
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool {
		return path.Base(f.Name) == "values.schema.json" && remoteReference.Match(f.Data)
	})
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Name, b.Name) })
	return files
}

// Load has Helm read the files.
func (files Files) Load() (*chart.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, f := range files {
		buffered = append(buffered, &archive.BufferedFile{Name: f.Name, Data: f.Data})
	}
	return loader.LoadFiles(buffered)
}

// Pack returns the chart as a .tgz.
func (files Files) Pack() ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: "chart/" + f.Name, Size: int64(len(f.Data)), Mode: 0o644}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.Data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	err := zipped.Close()
	return packed.Bytes(), err
}
