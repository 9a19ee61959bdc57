package bundler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/kubeferry/kubeferry/internal/addon/charts"
	"github.com/kubeferry/kubeferry/internal/bundler/helmchart"
	"github.com/kubeferry/kubeferry/pkg/spec"
)

const maxDependencyDepth = 8

// withDependencies adds the subcharts that Chart.yaml names and the charts folder lacks.
func (in *inputs) withDependencies(
	ctx context.Context, parent *spec.Chart, files charts.Files, loaded *chart.Chart, depth int,
) (charts.Files, error) {
	var added []string
	for _, wanted := range loaded.Metadata.Dependencies {
		if slices.ContainsFunc(loaded.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			continue
		}
		if depth == maxDependencyDepth {
			return nil, fmt.Errorf("dependencies nest past the limit of %d; does a chart depend on itself?", depth)
		}
		source, err := in.locateDependency(ctx, parent, wanted, loaded.Lock)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
		folder := "charts/" + strings.TrimSuffix(wanted.Name+"-"+source.Version, "-")
		if slices.Contains(added, folder) { // It has several aliases.
			continue
		}
		subchart, err := in.chartFiles(ctx, source, depth+1)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", wanted.Name, err)
		}
		added = append(added, folder)
		files = files.With(folder, subchart)
	}
	return files, nil
}

func (in *inputs) locateDependency(
	ctx context.Context, parent *spec.Chart, wanted *chart.Dependency, chartLock *chart.Lock,
) (_ *spec.Chart, err error) {
	repository := wanted.Repository
	folder, isLocal := strings.CutPrefix(repository, "file://")
	switch {
	case repository == "" || isLocal && spec.IsURL(parent.Ref):
		return nil, errors.New("it is not in charts/, and has no repository to fetch it from; run `helm dependency build`")
	case isLocal && filepath.IsAbs(folder):
		return &spec.Chart{Ref: folder}, nil
	case isLocal:
		return &spec.Chart{Ref: path.Join(parent.Ref, folder)}, nil
	case !spec.IsURL(repository):
		if repository, err = helmchart.RepositoryURL(repository); err != nil {
			return nil, err
		}
	}
	ref := strings.TrimSuffix(repository, "/") + "/" + wanted.Name
	version, err := in.dependencyVersion(ctx, ref, wanted, chartLock)
	return &spec.Chart{Ref: ref, Version: version}, err
}

// dependencyVersion takes the version in Chart.lock, or else in our lock, or else the newest that fits.
func (in *inputs) dependencyVersion(
	ctx context.Context, ref string, wanted *chart.Dependency, chartLock *chart.Lock,
) (string, error) {
	constraint := cmp.Or(wanted.Version, "*")
	if chartLock != nil {
		for _, locked := range chartLock.Dependencies {
			if locked.Name == wanted.Name && chartutil.IsCompatibleRange(constraint, locked.Version) {
				return locked.Version, nil
			}
		}
	}
	for _, pin := range slices.Concat(in.used, in.kept) {
		if pin.Source == ref && chartutil.IsCompatibleRange(constraint, pin.Version) {
			return pin.Version, nil
		}
	}
	if in.frozen {
		return "", fmt.Errorf("%s does not pin it; run `bundle lock`", in.lockPath)
	}
	return helmchart.ResolveRange(ctx, in.client, ref, constraint)
}
