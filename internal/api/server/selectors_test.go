package server

import (
	"strings"
	"testing"
	"time"
)

func TestRoutesTakeTagsAndStoreNames(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	wantIn(t, a.want(200, "viewer", "GET /v1/nodes?nodes=tag:compute", ""), `"n1"`, `"n3"`)
	wantIn(t, a.want(400, "viewer", "GET /v1/nodes?nodes=tag:compte", ""), "did you mean tag:compute?")
	a.want(200, "admin", "POST /v1/vms", `{"name": "web", "size": {"cores": 1}, "hosts": "tag:compute"}`)
	wantIn(t, a.want(200, "viewer", "GET /v1/vms/web", ""), `"n[1-3]"`)
	a.want(200, "admin", "PUT /v1/nodes/switch/needs/off", `{"any_of": ["tag:compute", "n2,n1"]}`)
	wantIn(t, a.want(200, "viewer", "GET /v1/overlays", ""), `"n[1-3]"`, `"n2,n1"`)
	wantIn(t, a.want(200, "user", "POST /v1/leases", `{"nodes": "tag:compute"}`), `["n1","n2","n3"]`)
	wantIn(t, a.want(200, "user", "POST /v1/release", `{"nodes": "tag:compute"}`), `["n1","n2","n3"]`)
}

func TestAHoldThatHasEndedIsNotListed(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	a.want(400, "admin", "POST /v1/holds", `{"nodes": "n1", "seconds": -1}`)
	wantIn(t, a.want(200, "admin", "POST /v1/holds", `{"nodes": "n1", "seconds": 3600}`), `"until"`)
	a.want(200, "admin", "POST /v1/holds", `{"nodes": "n2", "seconds": 0.001}`)
	time.Sleep(time.Millisecond)
	holds := a.want(200, "viewer", "GET /v1/holds", "")
	wantIn(t, holds, `"n1"`, `"until"`)
	if strings.Contains(holds, `"n2"`) {
		t.Errorf("n2 is still held: %s", holds)
	}
}
