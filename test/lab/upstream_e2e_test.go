//go:build e2e

package lab

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubeferry/kubeferry/test/lab/internal/parts"
)

func upstream(t *testing.T) *Upstream {
	t.Helper()
	u, err := StartUpstream(t.Context(), t.Output())
	check(t, err)
	t.Cleanup(func() { check(t, u.Close()) })
	return u
}

func get(t *testing.T, client *http.Client, url string) []byte {
	t.Helper()
	resp, err := client.Get(url)
	check(t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("get %s: %s, %v", url, resp.Status, err)
	}
	return body
}

func download(t *testing.T, u *Upstream, url string) []byte {
	t.Helper()
	return get(t, http.DefaultClient, strings.Replace(url, "https:/", "http://"+u.files.Addr, 1))
}

func TestChangesStayInOneUpstream(t *testing.T) {
	const pause, sum = "registry.k8s.io/pause:3.10.1", "https://dl.k8s.io/release/" + DefaultKubernetes + "/bin/linux/" + runtime.GOARCH + "/kubeadm.sha256"
	changed := upstream(t)
	check(t, changed.Retag(t.Context(), pause, WorkloadImage))
	check(t, changed.PublishFile(sum, strings.NewReader("changed")))
	for u, want := range map[*Upstream]bool{changed: true, upstream(t): false} {
		got, err := u.Digest(t.Context(), pause)
		check(t, err)
		workload, err := u.Digest(t.Context(), WorkloadImage)
		check(t, err)
		if moved, replaced := got == workload, string(download(t, u, sum)) == "changed"; moved != want || replaced != want {
			t.Errorf("tag moved: %t, file replaced: %t, want both %t", moved, replaced, want)
		}
	}
}

// fillMedia saves every served file and image in dir, checking the checksum files.
func fillMedia(t *testing.T, u *Upstream, dir string) {
	t.Helper()
	const arch, k8s = runtime.GOARCH, "https://dl.k8s.io/release/" + DefaultKubernetes + "/bin/linux/" + runtime.GOARCH
	release := func(repository, version, name string) string {
		return "https://github.com/" + repository + "/releases/download/" + version + "/" + strings.ReplaceAll(name, "V", version[1:])
	}
	for url, sums := range map[string]string{
		k8s + "/kubeadm": ".sha256", k8s + "/kubelet": ".sha256", k8s + "/kubectl": ".sha256",
		release("etcd-io/etcd", parts.EtcdVersion, "etcd-vV-linux-"+arch+".tar.gz"):                            "SHA256SUMS",
		release("containerd/containerd", parts.ContainerdVersion, "containerd-static-V-linux-"+arch+".tar.gz"): ".sha256sum",
		release("opencontainers/runc", parts.RuncVersion, "runc."+arch):                                        "runc.sha256sum",
		release("containernetworking/plugins", parts.CNIVersion, "cni-plugins-linux-"+arch+"-vV.tgz"):          ".sha256",
		release("kubernetes-sigs/cri-tools", parts.CrictlVersion, "crictl-vV-linux-"+arch+".tar.gz"):           ".sha256",
	} {
		sumURL := url + sums
		if sums[0] != '.' {
			sumURL = strings.TrimSuffix(url, path.Base(url)) + sums
		}
		content := download(t, u, url)
		if !strings.Contains(string(download(t, u, sumURL)), fmt.Sprintf("%x", sha256.Sum256(content))) {
			t.Errorf("%s lacks the digest of %s", sumURL, url)
		}
		check(t, os.WriteFile(filepath.Join(dir, path.Base(url)), content, 0o755))
	}
	for ref := range u.stock.images {
		local, err := u.registry.local(ref)
		check(t, err)
		image, err := remote.Image(local, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		check(t, err)
		check(t, tarball.WriteToFile(filepath.Join(dir, path.Base(ref)+".image"), local, image))
	}
}

func TestServedPartsRun(t *testing.T) {
	u, media := upstream(t), t.TempDir()
	fillMedia(t, u, media)
	l := up(t, media, "a", "b")
	a := l.Host("a")
	expect(t, a, `set -e; cd /media/usb
		tar -C /usr/local -xf containerd-static-*
		tar -C /usr/local/bin -xf etcd-* --strip-components=1
		tar -C /usr/local/bin -xf cni-plugins-*
		tar -C /usr/local/bin -xf crictl-*
		cp kubeadm kubelet kubectl /usr/local/bin
		cp runc.* /usr/local/bin/runc
		systemd-run -p Type=notify -p Delegate=yes containerd
		for image in *.image; do ctr images import --local ./$image; done`, "")
	for script, version := range map[string]string{
		"kubeadm version": DefaultKubernetes, "kubelet --version": DefaultKubernetes, "kubectl version --client": DefaultKubernetes,
		"etcd --version": parts.EtcdVersion, "etcdctl version": parts.EtcdVersion, "etcdutl version": parts.EtcdVersion,
		"containerd --version": parts.ContainerdVersion, "runc --version": parts.RuncVersion,
		"portmap": parts.CNIVersion, "crictl --version": parts.CrictlVersion,
	} {
		expect(t, a, script, version[1:])
	}

	image := func(ref string) string { return u.Registry() + "/" + ref }
	kube := func(name string) string { return image("registry.k8s.io/" + name + ":" + DefaultKubernetes) }
	flannel := image("ghcr.io/flannel-io/flannel:" + parts.FlannelVersion)
	for _, c := range []struct{ image, command, want string }{
		{kube("kube-apiserver"), "kube-apiserver --version", DefaultKubernetes},
		{kube("kube-controller-manager"), "kube-controller-manager --version", DefaultKubernetes},
		{kube("kube-scheduler"), "/go-runner kube-scheduler --version", DefaultKubernetes},
		{kube("kube-proxy"), "sh -c 'iptables -V && nft -v && kube-proxy --version'", DefaultKubernetes},
		{image("registry.k8s.io/coredns/coredns:" + parts.CoreDNSVersion), "/coredns -version", parts.CoreDNSVersion[1:]},
		{flannel, "/opt/bin/flanneld --version", parts.FlannelVersion},
		{flannel, "sh -c 'echo {} > /a && /opt/bin/install-conf /a /tmp/b && cat /tmp/b'", "{}"},
		{image("ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"), "sh -c 'cp -f /flannel /tmp && /tmp/flannel'", "flannel"},
	} {
		expect(t, a, "ctr run --rm "+c.image+" once "+c.command, c.want)
	}
	expect(t, a, "ctr run --detach "+image("registry.k8s.io/pause:3.10.1")+" pause && ps -u 65535", "pause")

	expect(t, a, "ctr run --detach --net-host "+image(WorkloadImage)+" server /workload serve", "")
	eventually(t, a, "ctr run --rm --net-host "+image(WorkloadImage)+" client /workload get http://127.0.0.1:8080")
	expect(t, l.Host("b"), "bash -c ': </dev/tcp/"+a.Address+"/8080'", "")
	if got := get(t, &http.Client{Transport: &http.Transport{DialContext: l.Dial, DisableKeepAlives: true}}, "http://"+a.Address+":8080"); len(got) == 0 {
		t.Error("the workload did not name its host")
	}
}
