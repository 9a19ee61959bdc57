package kube

// The paths of an API server's health. From Kubernetes 1.34 they count the etcd behind each of
// --etcd-servers-overrides. The first is the events cluster, without which the API still works.
// A server that lacks these checks answers as usual.
const (
	LivePath  = "/livez?exclude=etcd-override-0"
	ReadyPath = "/readyz?exclude=etcd-override-0&exclude=etcd-override-readiness-0"
)
