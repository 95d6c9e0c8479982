package server

import (
	"strings"
	"testing"
)

func TestSubmissionsAreCheckedAndShownInTheConfigurationsUnits(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	a.want(200, "admin", "PUT /v1/pause", `{}`)
	const web = `{"name": "web", "size": {"cores": 1.5}, "hosts": "n2,n1", "apart": ["b", "a", "b"]}`
	a.want(403, "user", "POST /v1/vms", web)
	for body, complaint := range map[string]string{
		`{"name": "a<b", "size": {"cores": 1}}`:                        "a VM's name",
		`{"name": "web"}`:                                              "needs a size",
		`{"name": "web", "size": {"cores": 0}}`:                        "from 0.001",
		`{"name": "web", "size": {"cores": 1e300}}`:                    "from 0.001",
		`{"name": "web", "size": {"cores": 4.001}}`:                    "none of its hosts",
		`{"name": "web", "size": {"cpus": 1}}`:                         "none of its hosts",
		`{"name": "web", "size": {"cores": 1}, "hosts": "switch"}`:     "switch cannot run VMs",
		`{"name": "web", "size": {"cores": 1}, "definition": "<xml>"}`: "unknown field",
	} {
		wantIn(t, a.want(400, "admin", "POST /v1/vms", body), complaint)
	}
	a.want(409, "admin", "POST /v1/vms", `{"name": "n1", "size": {"cores": 1}}`)
	a.want(404, "viewer", "GET /v1/vms/web", "")
	a.want(404, "admin", "DELETE /v1/vms/web", "")

	wantIn(t, a.want(200, "admin", "POST /v1/vms", web),
		`{"name":"web","origin":"submitted","state":"off","host":"","size":{"cores":1.5},"estimated_use":{},"hosts":"n[1-2]","pinned":false,"apart":["a","b"],"submission":{"by":"admin",`)
	a.want(409, "admin", "POST /v1/vms", web)
	wantIn(t, a.want(400, "user", "POST /v1/leases", `{"nodes": "web"}`), "web is a VM")
	wantIn(t, a.want(200, "viewer", "GET /metrics", ""), `napctl_vms{origin="submitted",state="off"} 1`, `napctl_vms{origin="foreign",state="running"} 0`)
	a.want(403, "user", "DELETE /v1/vms/web", "")
	a.want(200, "admin", "DELETE /v1/vms/web", "")
	listed := a.want(200, "viewer", "GET /v1/vms", "")
	wantIn(t, listed, `"removed":true`)
	if strings.Contains(listed, "not-to-be-shown") {
		t.Errorf("the template is in %s", listed)
	}
}
