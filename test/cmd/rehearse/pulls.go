package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubeferry/kubeferry/internal/imageref"
)

// listPulls prints lists of the events of pods that tried to pull an image, or that
// were refused one by imagePullPolicy: Never, and then the pods, which outlast their events.
const listPulls = `for reason in Pulling ErrImageNeverPull; do
  kubectl --request-timeout=5s get events -A --field-selector reason=$reason -o json 2>/dev/null
done
kubectl --request-timeout=5s get pods -A -o json 2>/dev/null`

var (
	quotedImage = regexp.MustCompile(`[Ii]mage "([^"]+)"`)
	pullReasons = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"}
)

// pulls holds, for each image that was pulled, the first pod that was seen to need it.
type pulls map[string]string

// read adds what the output of listPulls shows.
func (p pulls) read(output string) error {
	decoder := json.NewDecoder(strings.NewReader(output))
	for {
		var list struct {
			Items []struct {
				corev1.Event
				Spec   corev1.PodSpec   `json:"spec"`
				Status corev1.PodStatus `json:"status"`
			} `json:"items"`
		}
		if err := decoder.Decode(&list); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the cluster's events and pods: %w", err)
		}
		for _, item := range list.Items {
			if match := quotedImage.FindStringSubmatch(item.Message); match != nil {
				p.add(match[1], item.InvolvedObject.Namespace, item.InvolvedObject.Name, item.Source.Host)
			}
			for _, c := range slices.Concat(item.Status.InitContainerStatuses, item.Status.ContainerStatuses) {
				if c.State.Waiting != nil && slices.Contains(pullReasons, c.State.Waiting.Reason) {
					p.add(c.Image, item.Namespace, item.Name, item.Spec.NodeName)
				}
			}
		}
	}
}

func (p pulls) add(image, namespace, pod, node string) {
	if ref, err := imageref.Parse(image); err == nil {
		image = ref.String()
	}
	if p[image] == "" {
		p[image] = fmt.Sprintf("pod %s/%s on %s", namespace, pod, node)
	}
}

// specLines words the pulls as lines of bundle.yaml.
func (p pulls) specLines() string {
	var lines strings.Builder
	lines.WriteString("images:\n")
	for _, image := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&lines, "  - %s # %s\n", image, p[image])
	}
	return lines.String()
}

// report fails if there were pulls. It prints their lines itself, since an error's would be indented.
func (p pulls) report(out io.Writer) error {
	if len(p) == 0 {
		return nil
	}
	fmt.Fprintf(out, "== Add these lines to bundle.yaml:\n%s", p.specLines())
	return errors.New("the bundle lacks an image, so a pod tried to pull; " +
		"add the lines above to bundle.yaml, then lock, build and rehearse again\n" +
		"if the bundle has one of them already, check its roles, and that the pod's imagePullPolicy is not Always")
}
