package bundler_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/kubeferry/kubeferry/internal/upstreamtest"
)

const chartRepository = "https://files.example.com/charts"

var smallChart = upstreamtest.Tarball(map[string][]byte{
	"web/Chart.yaml":       []byte("apiVersion: v2\nname: web\nversion: 1.0.0+b"),
	"web/templates/a.yaml": []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}"),
})

// remoteChartProject wants one chart, and has Helm and Docker settings of its own.
func remoteChartProject(t *testing.T, ref string) *project {
	p := newProject(t, "")
	p.wantChart(ref)
	t.Setenv("HELM_REPOSITORY_CONFIG", p.path("repositories.yaml"))
	t.Setenv("HELM_REGISTRY_CONFIG", p.path("registry.json"))
	t.Setenv("DOCKER_CONFIG", p.path("docker"))
	return p
}

func (p *project) wantChart(ref string) {
	p.write("bundle.yaml", header+"addons: [{name: web, chart: {ref: '"+ref+"', version: 1.0.0+b}}]")
}

func chartIndex(link, sum string) []byte {
	return fmt.Appendf(nil, "entries: {web: [{version: 1.0.0+b, urls: [%q], digest: %q}]}", link, sum)
}

func serveOCIChart(up *upstreamtest.Server, repository string) {
	layer := up.Blob(repository, "application/vnd.cncf.helm.chart.content.v1.tar+gzip", smallChart)
	up.Manifest(repository, "1.0.0_b", "", ocispec.Manifest{Layers: []ocispec.Descriptor{layer}})
}

func needLogin(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if user, password, _ := r.BasicAuth(); user != "ci" || password != "sesame" {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	next.ServeHTTP(w, r)
}

func forbidLogin(t *testing.T) upstreamtest.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("a login was sent to %s%s", r.Host, r.URL)
		}
		next.ServeHTTP(w, r)
	}
}

// lockAndBuildCold returns the URL that the lock has for the chart.
func (p *project) lockAndBuildCold() string {
	p.Helper()
	pin := p.lock().Addons[0].Downloads[0]
	p.options.Cache = p.TempDir()
	check(p.T, p.tryBuild())
	if pin.Digest != digest.FromBytes(smallChart) {
		p.Errorf("the lock pins %s", pin.Digest)
	}
	if text := string(p.read("images.lock")) + p.progress.String(); strings.Contains(text, "sesame") {
		p.Errorf("a password is in:\n%s", text)
	}
	return pin.URL
}

func TestAChartMirrorGetsItsLoginAndStaysOutOfTheLock(t *testing.T) {
	for link, want := range map[string]string{
		"web.tgz":                             chartRepository + "/web.tgz",
		"/proxy/web.tgz":                      chartRepository + "/web.tgz",
		"http://HOST/proxy/web.tgz":           chartRepository + "/web.tgz",
		chartRepository + "/web.tgz":          chartRepository + "/web.tgz",
		"http://HOST/store/web.tgz":           "",
		"http://HOST/proxy/web.tgz?key=1":     "",
		"http://ci:sesame@HOST/store/web.tgz": "",
	} {
		t.Run(link, func(t *testing.T) {
			p := remoteChartProject(t, chartRepository+"/web")
			p.options.Mirrors = []string{chartRepository + "=http://ci:sesame@" + p.up.Host() + "/proxy"}
			p.up.SetFault(needLogin)
			p.up.File("/proxy/index.yaml", chartIndex(strings.Replace(link, "HOST", p.up.Host(), 1), ""))
			p.up.File("/proxy/web.tgz", smallChart)
			p.up.File("/store/web.tgz", smallChart)
			if got := p.lockAndBuildCold(); got != want {
				t.Errorf("the lock has the URL %q, want %q", got, want)
			}
		})
	}
}

func TestALockedChartIsFoundAtAnotherAddress(t *testing.T) {
	p := remoteChartProject(t, chartRepository+"/web")
	p.up.File(chartRepository+"/index.yaml", chartIndex("web.tgz", ""))
	p.up.File(chartRepository+"/web.tgz", smallChart)
	p.lock()
	other := upstreamtest.New(t)
	other.File(chartRepository+"/index.yaml", chartIndex("https://github.com/releases/web.tgz", ""))
	other.File("https://github.com/releases/web.tgz", []byte("another chart"))
	p.options.Mirrors, p.options.Cache = other.Mirrors(), t.TempDir()
	wantError(t, p.tryBuild(), "expected "+digest.FromBytes(smallChart).String())
	other.File("https://github.com/releases/web.tgz", smallChart)
	check(t, p.tryBuild())
}

func TestAnIndexThatPointsIntoARegistry(t *testing.T) {
	for _, tag := range []string{"", ":1.0.0_b", ":1.0.0+b"} {
		p := remoteChartProject(t, chartRepository+"/web")
		p.up.File(chartRepository+"/index.yaml", chartIndex("oci://ghcr.io/charts/web"+tag, ""))
		serveOCIChart(p.up, "ghcr.io/charts/web")
		if got := p.lockAndBuildCold(); got != "oci://ghcr.io/charts/web" {
			t.Errorf("for the tag %q, the lock has the URL %q", tag, got)
		}
	}
}

func TestTheAdviceForAStaleIndexWorks(t *testing.T) {
	p := remoteChartProject(t, chartRepository+"/web")
	stale := digest.FromString("an earlier upload")
	p.up.File(chartRepository+"/index.yaml", chartIndex("web.tgz", stale.Encoded()))
	p.up.File(chartRepository+"/web.tgz", smallChart)
	err := p.tryLock()
	wantError(t, err, "has the digest "+digest.FromBytes(smallChart).String(), "index gives "+stale.String())
	_, ref, _ := strings.Cut(fmt.Sprint(err), "set the chart's ref to ")
	p.wantChart(ref)
	p.lockAndBuildCold()
}

func (p *project) addRepository(address, more string) {
	p.write("repositories.yaml", fmt.Sprintf(
		"repositories: [{name: open, url: %q}, {name: shop, url: %[1]q, username: ci, password: sesame, %s}]", address, more))
}

func TestHelmRepositoryLoginAndCA(t *testing.T) {
	up := upstreamtest.NewTLS(t)
	up.SetFault(needLogin)
	up.File("/charts/index.yaml", chartIndex(up.URL+"/files/web.tgz", ""))
	up.File("/files/web.tgz", smallChart)
	p := remoteChartProject(t, up.URL+"/charts/web")
	p.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: up.Certificate().Raw})))
	wantError(t, p.tryLock(), "--ca-file")
	p.write("repositories.yaml", fmt.Sprintf("repositories: [{url: %q, caFile: %q}]", up.URL, p.path("ca.pem")))
	wantError(t, p.tryLock(), "401", "`helm repo add NAME "+up.URL+"/charts --username USER")
	p.addRepository(up.URL+"/charts/", "caFile: "+p.path("ca.pem"))
	p.lockAndBuildCold()
}

func TestHelmRepositoryLoginsStayWithTheirHost(t *testing.T) {
	home, storage := upstreamtest.New(t), upstreamtest.New(t)
	home.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/moved.tgz" {
			next = http.RedirectHandler(storage.URL+"/web.tgz", http.StatusFound)
		}
		needLogin(w, r, next)
	})
	storage.File("/web.tgz", smallChart)
	start := func(link, more string) *project {
		p := remoteChartProject(t, home.URL+"/web")
		p.options.Mirrors = nil
		p.addRepository(home.URL, more)
		home.File("/index.yaml", chartIndex(link, ""))
		return p
	}
	storage.SetFault(forbidLogin(t))
	start(storage.URL+"/web.tgz", "").lockAndBuildCold()
	start("moved.tgz", "pass_credentials_all: true").lockAndBuildCold()

	storage.File("/index.yaml", chartIndex("web.tgz", ""))
	mirrored := start("web.tgz", "pass_credentials_all: true")
	mirrored.options.Mirrors = []string{home.URL + "=" + storage.URL}
	mirrored.lockAndBuildCold()

	storage.SetFault(needLogin)
	wantError(t, start(storage.URL+"/web.tgz", "").tryLock(), "if "+storage.Host()+" takes", "--pass-credentials")
	start(storage.URL+"/web.tgz", "pass_credentials_all: true").lockAndBuildCold()
}

func TestHelmRegistryLoginIsForChartsOnly(t *testing.T) {
	p := remoteChartProject(t, "oci://ghcr.io/charts/web")
	serveOCIChart(p.up, "ghcr.io/charts/web")
	p.up.SetFault(needLogin)
	wantError(t, p.tryLock(), "`helm registry login "+p.up.Host()+"`")
	auth := base64.StdEncoding.EncodeToString([]byte("ci:sesame"))
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, p.up.Host(), auth)
	p.write("registry.json", login)
	p.lockAndBuildCold()

	p.up.Image(app+":1", "")
	p.write("bundle.yaml", header+"images: ["+app+":1]")
	wantError(t, p.tryLock(), "`docker login "+p.up.Host()+"`")

	p.write("registry.json", "")
	p.write("docker/config.json", login)
	p.wantChart("oci://ghcr.io/charts/web")
	p.options.Cache = t.TempDir()
	p.lockAndBuildCold()
}
