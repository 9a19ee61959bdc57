// Package kube is a small client of the Kubernetes API.
package kube

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Connections is how many a Client keeps open, and so how many requests it makes cheaply at once.
const Connections = 6

// Client talks to one address, and never through a proxy.
type Client struct {
	rest *rest.RESTClient
	http *http.Client

	mu        sync.Mutex
	resources map[string][]metav1.APIResource
}

// New returns a client of the server at an https:// URL.
func New(server string, config *tls.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"}) // to read errors
	client := &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{
		TLSClientConfig: config, MaxIdleConnsPerHost: Connections, DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
	}}
	r, err := rest.UnversionedRESTClientForConfigAndClient(&rest.Config{
		Host: server, QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()},
	}, client)
	if err != nil {
		return nil, err
	}
	return &Client{rest: r, http: client, resources: map[string][]metav1.APIResource{}}, nil
}

// Close drops the connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// do sends in, and reads the answer into out. Either may be nil, and out may be *string.
func do(ctx context.Context, r *rest.Request, uri string, in, out any) error {
	r = r.RequestURI(uri).MaxRetries(0) // Callers wait and say why.
	if in != nil {
		body, err := json.Marshal(in)
		if err != nil {
			return err
		}
		r = r.Body(body)
	}
	result := r.Do(ctx)
	body, _ := result.Raw()
	if text, ok := out.(*string); ok {
		*text, out = string(body), nil
	}
	err := result.Error()
	if unanswered, is := errors.AsType[*url.Error](err); is { // Its own text is mostly the request's URL.
		return fmt.Errorf("the API server does not answer: %w", unanswered.Err)
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(body, out)
}

// Get reads an object or a list. The uri may have a query.
func (c *Client) Get(ctx context.Context, uri string, out any) error {
	return do(ctx, c.rest.Get(), uri, nil, out)
}

// Create posts an object.
func (c *Client) Create(ctx context.Context, uri string, in any) error {
	return do(ctx, c.rest.Post().SetHeader("Content-Type", runtime.ContentTypeJSON), uri, in, nil)
}

// Update replaces an object, unless it has changed since it was read.
func (c *Client) Update(ctx context.Context, uri string, in any) error {
	return do(ctx, c.rest.Put().SetHeader("Content-Type", runtime.ContentTypeJSON), uri, in, nil)
}

func (c *Client) merge(ctx context.Context, uri string, patch any) error {
	return do(ctx, c.rest.Patch(types.MergePatchType), uri, patch, nil)
}

// Delete removes an object. One that is not there is no error.
func (c *Client) Delete(ctx context.Context, uri string) error {
	return ignoreNotFound(do(ctx, c.rest.Delete(), uri, nil, nil))
}

var failedCheck = regexp.MustCompile(`\[-\](\S+) failed`)

// startupCheck matches the dozen checks that fail on every API server until it has started.
var startupCheck = regexp.MustCompile(`^(poststarthook/|informer-sync$|autoregister-completion$)`)

// Ready says why the server is not ready.
func (c *Client) Ready(ctx context.Context) error { return c.ReadyExcept(ctx) }

// ReadyExcept is Ready without some of the server's checks. The server passes over a name that it does not know.
func (c *Client) ReadyExcept(ctx context.Context, checks ...string) error {
	uri := ReadyPath
	for _, check := range checks {
		uri += "&exclude=" + url.QueryEscape(check)
	}
	err := c.Get(ctx, uri, nil)
	var failing, starting []string
	for _, match := range failedCheck.FindAllStringSubmatch(fmt.Sprint(err), -1) {
		if startupCheck.MatchString(match[1]) {
			starting = append(starting, match[1])
		} else {
			failing = append(failing, match[1])
		}
	}
	switch {
	case len(failing) > 0:
		return fmt.Errorf("the API server is not ready: %s", strings.Join(failing, ", "))
	case len(starting) > 0:
		return fmt.Errorf("the API server is still starting (at %s)", starting[0])
	}
	return err
}

// Log returns the last lines that a pod's container wrote.
func (c *Client) Log(ctx context.Context, namespace, pod, container string, lines int) (string, error) {
	var text string
	err := c.Get(ctx, PodPath(namespace, pod)+"/log?container="+container+"&tailLines="+strconv.Itoa(lines), &text)
	return strings.TrimSpace(text), err
}

// PodPath is the path of a pod, or of a namespace's pods if name is empty.
func PodPath(namespace, name string) string {
	return strings.TrimSuffix("/api/v1/namespaces/"+namespace+"/pods/"+name, "/")
}
