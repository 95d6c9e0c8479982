package server

import "testing"

func TestARequestForAKindShowsInTheHierarchy(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	for body, complaint := range map[string]string{
		`{"kind": "cpu"}`: "a count of at least 1",
		`{"count": 1, "kind": "cpu", "from": "n1"}`:  "one of from and kind",
		`{"count": 1, "kind": "cpu", "nodes": "n1"}`: "give nodes, or else",
		`{"count": 1, "kind": "tape"}`:               "no node has the kind",
	} {
		wantIn(t, a.want(400, "user", "POST /v1/leases", body), complaint)
	}
	wantIn(t, a.want(200, "user", "POST /v1/leases", `{"count": 2, "kind": "cpu"}`), `"nodes":["n1","n2"]`, `{"level":"group","name":"cpu/#1","index":`)
	wantIn(t, a.want(409, "other", "POST /v1/leases", `{"count": 2, "kind": "cpu"}`), "it has 1 node free, not 2")
	wantIn(t, a.want(200, "viewer", "GET /v1/hierarchy", ""), `"name":"cpu/#1","kind":"cpu","site":"","node_count":3,"free_count":1`, `"nodes":"n[1-3]"`)
}
