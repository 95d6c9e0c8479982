package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 string
	Enum                 []any
	Required             []string
	Properties           map[string]*schema
	Items                *schema
	AdditionalProperties *schema
}

type operation struct {
	Role      string `json:"x-role"`
	Responses map[string]struct {
		Content map[string]struct{ Schema *schema }
	}
}

type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*schema }
}

func readDocument(t *testing.T) (d document, operations map[string]operation) {
	t.Helper()
	must(t, json.Unmarshal(openAPI, &d))
	operations = map[string]operation{}
	for path, methods := range d.Paths {
		for method, o := range methods {
			operations[strings.ToUpper(method)+" "+path] = o
		}
	}
	return d, operations
}

// faults also lists the fields that the schema does not have.
func (d document) faults(at string, s *schema, value any) (faults []string) {
	if s == nil {
		return []string{at + " is not in the document"}
	}
	if name, isRef := strings.CutPrefix(s.Ref, "#/components/schemas/"); isRef {
		return d.faults(at, d.Components.Schemas[name], value)
	}
	goType := map[string]any{"string": "", "integer": 0.0, "number": 0.0, "boolean": false, "array": []any{}, "object": map[string]any{}}[s.Type]
	if fmt.Sprintf("%T", value) != fmt.Sprintf("%T", goType) || s.Enum != nil && !slices.Contains(s.Enum, value) {
		return []string{fmt.Sprintf("%s is %v", at, value)}
	}
	items, _ := value.([]any)
	for _, item := range items {
		faults = append(faults, d.faults(at+"[]", s.Items, item)...)
	}
	fields, _ := value.(map[string]any)
	for _, name := range s.Required {
		if _, found := fields[name]; !found {
			faults = append(faults, at+" lacks "+name)
		}
	}
	for name, field := range fields {
		if s.AdditionalProperties != nil {
			faults = append(faults, d.faults(at+"."+name, s.AdditionalProperties, field)...)
		} else if s.Properties != nil {
			faults = append(faults, d.faults(at+"."+name, s.Properties[name], field)...)
		}
	}
	return faults
}

func TestRoutesAndDocumentAgree(t *testing.T) {
	_, operations := readDocument(t)
	for _, route := range routes {
		if role := operations[route.pattern].Role; role != route.role.String() {
			t.Errorf("%s takes the role %s, and the document says %q", route.pattern, route.role, role)
		}
		delete(operations, route.pattern)
	}
	for pattern := range operations {
		t.Errorf("%s is not served", pattern)
	}
}

func TestAnswersFitTheDocument(t *testing.T) {
	t.Parallel()
	a := newAPI(t, Options{})
	d, operations := readDocument(t)
	untried := maps.Clone(operations)
	check := func(pattern, name, body string) {
		t.Helper()
		delete(untried, pattern)
		var answer any
		route := strings.NewReplacer("{name}", name, "{id}", name, "{kind}", "run").Replace(pattern)
		must(t, json.Unmarshal([]byte(a.want(200, "admin", route, body)), &answer))
		for _, fault := range d.faults(pattern, operations[pattern].Responses["200"].Content["application/json"].Schema, answer) {
			t.Error(fault)
		}
	}
	check("PUT /v1/nodes/{name}/needs/{kind}", "n1", `{"any_of": ["n2", "n3"]}`)
	check("POST /v1/leases", "", `{"count": 1, "from": "n[2-3]", "seconds": 600}`)
	check("POST /v1/kept-leases", "", `{"command": "ssh", "hosts": ["n1.example.org"]}`)
	check("POST /v1/kept-leases/{id}/renew", "2", `{}`)
	check("POST /v1/leases", "", `{"count": 1, "kind": "cpu", "seconds": 600}`)
	check("POST /v1/holds", "", `{"nodes": "n3", "seconds": 600}`)
	check("POST /v1/caps", "", `{"watts": 5, "nodes": "switch", "until": "2999-01-01T00:00:00Z", "reason": "a test"}`)
	check("POST /v1/marks", "", `{"nodes": "n3", "power": "off"}`)
	check("PUT /v1/managers/{name}/profile", "room", `{"profile": "green"}`)
	check("POST /v1/managers/{name}/stop", "room", `{"clear": true}`)
	check("POST /v1/managers/{name}/start", "room", `{}`)
	check("POST /v1/managers/{name}/events", "room", `{"event": "hot"}`)
	check("POST /v1/objects", "", `{"name": "hpc", "class": "system"}`)
	check("DELETE /v1/objects/{name}", "hpc", "")
	check("GET /v1/managers/{name}", "room", "")
	check("GET /v1/leases/{id}", "1", "")
	check("POST /v1/vms", "", `{"name": "web", "size": {"cores": 0.5}, "hosts": "n[1-2]", "pinned": true, "apart": ["a"]}`)
	check("GET /v1/vms/{name}", "web", "")
	wantIn(t, a.managers.history(), "admin profile room green; admin stop room true; admin start room; admin raise room; admin arrive hpc; admin leave hpc")
	wantIn(t, a.want(200, "viewer", "GET /v1/nodes/n1/needs", ""), `all_of(all_of(\"switch\"), any_of(all_of(\"n2\"), all_of(\"n3\")))`)
	wantIn(t, a.want(200, "viewer", "GET /v1/heat", ""), `"supply_celsius":27,`, `{"name":"n[1-3]","nodes":"n[1-3]","inlet_celsius":30}`)
	for _, pattern := range []string{"GET /metrics", "GET /v1/events"} {
		delete(untried, pattern)
	}
	for pattern := range maps.Clone(untried) {
		if strings.HasPrefix(pattern, "GET") {
			check(pattern, "n1", "")
		}
	}
	check("POST /v1/kept-leases/{id}/job", "2", `{"kind": "slurm"}`)
	check("DELETE /v1/vms/{name}", "web", "")
	check("PUT /v1/pause", "", `{"seconds": 60}`)
	check("DELETE /v1/pause", "", "")
	check("POST /v1/uncap", "", `{"ids": [1]}`)
	check("POST /v1/unhold", "", `{"nodes": "n3"}`)
	check("POST /v1/unquarantine", "", `{"nodes": "n3"}`)
	check("DELETE /v1/leases/{id}", "2", "")
	check("POST /v1/release", "", `{"all": true}`)
	check("DELETE /v1/nodes/{name}/needs/{kind}", "n1", "")
	for pattern := range untried {
		t.Errorf("%s was not tried", pattern)
	}
}
