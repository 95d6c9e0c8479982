package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/api/dashboard"
)

type jsonObject = map[string]any

const cannedToken = "a-token-for-the-canned-api"

// cannedAPI serves the dashboard with set answers in the shapes of openapi.json. It gives what a
// real daemon gives slowly or never: 10,000 nodes, every state at once, and names full of markup.
type cannedAPI struct {
	*httptest.Server

	mu sync.Mutex
	// answers is keyed by method and path. One with an "error" is sent as a 409.
	answers map[string]jsonObject
	calls   []string
	streams []chan string
	down    bool
}

func startCannedAPI(t *testing.T, answers map[string]jsonObject) *cannedAPI {
	api := &cannedAPI{answers: answers}
	mux := http.NewServeMux()
	mux.Handle("/", dashboard.Handler())
	mux.HandleFunc("/v1/", api.serve)
	api.Server = httptest.NewServer(mux)
	t.Cleanup(func() {
		api.setDown(true)
		api.Close()
	})
	return api
}

func (a *cannedAPI) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	stream := make(chan string, 16)
	a.mu.Lock()
	a.calls = append(a.calls, strings.TrimSpace(r.Method+" "+r.URL.RequestURI()+" "+string(body)))
	answer, down := a.answers[r.Method+" "+r.URL.Path], a.down
	if r.URL.Path == "/v1/events" {
		a.streams = append(a.streams, stream)
	}
	a.mu.Unlock()
	status := http.StatusOK
	switch {
	case down:
		panic(http.ErrAbortHandler)
	case r.Header.Get("Authorization") != "Bearer "+cannedToken:
		status, answer = http.StatusUnauthorized, jsonObject{"error": "no valid token"}
	case len(body) > 0 && r.Header.Get("Content-Type") != "application/json":
		status, answer = http.StatusUnsupportedMediaType, jsonObject{"error": "not JSON"}
	case r.URL.Path == "/v1/events":
		w.Header().Set("Content-Type", "text/event-stream")
		for event := "fleet"; event != ""; event = <-stream {
			fmt.Fprintf(w, "event: %s\ndata: {}\n\n", event)
			w.(http.Flusher).Flush()
		}
		return
	case answer == nil:
		status, answer = http.StatusNotFound, jsonObject{"error": "no such thing"}
	case len(answer) == 1 && answer["error"] != nil:
		status = http.StatusConflict
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The tab may have closed.
}

// set changes an answer, and then sends the events.
func (a *cannedAPI) set(call string, answer jsonObject, events ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answers[call] = answer
	for _, event := range events {
		for _, stream := range a.streams {
			stream <- event
		}
	}
}

func (a *cannedAPI) setDown(down bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, stream := range a.streams {
		close(stream)
	}
	a.down, a.streams = down, nil
}

func (a *cannedAPI) called(part string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.calls, func(call string) bool { return strings.Contains(call, part) })
}

// cannedSite has racks of 40 nodes, from n00001 on, with four managers and ten slots to a rack.
// Every name of a person, a demand or a policy, and every reason, ends in the suffix.
func cannedSite(racks int, suffix string) map[string]jsonObject {
	now := time.Now()
	names := func(from, to int) (names []string) {
		for n := from; n < to; n++ {
			names = append(names, fmt.Sprintf("n%05d", n+1))
		}
		return names
	}
	var groups, slots, managers, decisions, samples []jsonObject
	vertices := []jsonObject{
		{"id": "queue", "kind": "demand", "label": "batch" + suffix},
		{"id": "choice", "kind": "choice", "label": "at least 20"},
		{"id": "core", "kind": "nodes", "label": "core" + suffix, "power": "on"},
		{"id": "head", "kind": "nodes", "label": "head", "power": "on"},
	}
	edges := []jsonObject{
		{"from": "queue", "to": "choice", "kind": "demand"},
		{"from": "head", "to": "core", "kind": "run"}, {"from": "core", "to": "head", "kind": "off"},
	}
	counts := map[string]int{}
	for r := range racks {
		rack, at := fmt.Sprintf("r%d%s", r+1, suffix), 40*r
		group := func(size int, power, holder string, flags ...string) {
			members := names(at, at+size)
			groups = append(groups, jsonObject{
				"rack": rack, "power": power, "flags": append([]string{}, flags...), "holder": holder,
				"nodes": fleet.FoldHosts(members), "names": members,
			})
			at, counts[power] = at+size, counts[power]+size
		}
		group(4, "on", "ml-team"+suffix, "ready", "leased")
		group(6+r*7%19, "on", "", "ready", "busy")
		odd := [][]string{{"off", "starting"}, {"on", "stopping"}, {"unknown", "degraded"}, {"on", "drift"}, {"off", "held"}}[r%5]
		group(2, odd[0], "", odd[1])
		group(40*(r+1)-at, "off", "")
		nodes, sw := fleet.FoldHosts(names(40*r, 40*r+40)), fmt.Sprint("switch", r+1)
		vertices = append(vertices,
			jsonObject{"id": rack, "kind": "nodes", "label": nodes, "power": odd[0]},
			jsonObject{"id": sw, "kind": "nodes", "label": sw, "power": "on"})
		edges = append(edges,
			jsonObject{"from": "choice", "to": rack, "kind": "option"}, jsonObject{"from": rack, "to": sw, "kind": "run"},
			jsonObject{"from": sw, "to": "head", "kind": "on"}, jsonObject{"from": sw, "to": "core", "kind": "run"})
		for s := range 10 {
			slots = append(slots, jsonObject{
				"name": fmt.Sprintf("%s/%d", rack, s), "nodes": fleet.FoldHosts(names(40*r+4*s, 40*r+4*s+4)),
				"inlet_celsius": 18 + 0.5*float64(s) + 0.7*float64(r%5),
			})
		}
		for m := 4 * r; m < 4*r+4; m++ {
			name := fmt.Sprintf("system%d%s", m+1, suffix)
			decision := jsonObject{"time": now, "manager": name, "event": "late_jobs" + suffix, "policy": "wake" + suffix, "text": "woke 2 nodes" + suffix}
			state, sensor := "running", jsonObject{"value": m % 7}
			if m == 2 {
				state, sensor = "lost", jsonObject{"fault": "timed out" + suffix}
			}
			managers = append(managers, jsonObject{
				"name": name, "class": "batch_system", "parent": rack, "manager_class": "system", "profile": "green" + suffix,
				"state": state, "blocked": false, "cycles": 1, "wants": 3, "children": []string{}, "peers": []string{},
				"sensors": jsonObject{"queue": sensor}, "decisions": []jsonObject{decision},
			})
			decisions = append(decisions, decision)
		}
	}
	allOn := 40 * 250 * racks
	for i := range 288 {
		on := racks * int(20+9*math.Sin(float64(i/4)/9))
		samples = append(samples, jsonObject{"time": now.Add(time.Duration(i-287) * 5 * time.Minute), "watts": 250 * on, "on": on})
	}
	lease := jsonObject{
		"id": 7, "owner": "ml-team" + suffix, "nodes": names(0, 4), "since": now, "until": now.Add(time.Hour),
		"shared": false, "reason": "training run" + suffix, "keeper": "",
	}
	ofNode := maps.Clone(lease)
	delete(ofNode, "nodes")
	delete(ofNode, "keeper")
	step := func(action, state, nodes string, count int, reason, cause string) jsonObject {
		return jsonObject{"action": action, "state": state, "nodes": nodes, "count": count, "reason": reason + suffix, "cause": cause}
	}
	need := jsonObject{"text": "", "nodes": ""}
	return map[string]jsonObject{
		"GET /v1/daemon": {
			"user": "ml-team" + suffix, "role": "user", "dry_run": false, "started": now, "loaded": now,
			"reload_error": suffix, "error": suffix, "state_dir": ".napctl",
			"problems": []jsonObject{{"kind": "source", "subject": `queue "slurm"` + suffix, "detail": "it cannot be read" + suffix}},
		},
		"GET /v1/fleet": {
			"observed": now, "paused": suffix, "watts": 250 * counts["on"], "all_on_watts": allOn,
			"on": counts["on"], "off": counts["off"], "unknown": counts["unknown"], "groups": groups,
		},
		"GET /v1/nodes/n00002":       cannedNode("n00002", suffix, ofNode),
		"GET /v1/nodes/n00002/needs": {"run": jsonObject{"text": "switch1" + suffix, "nodes": "switch1"}, "on": need, "off": need},
		"GET /v1/leases":             {"leases": []jsonObject{lease}},
		"GET /v1/graph":              {"format_version": 1, "vertices": vertices, "edges": edges},
		"GET /v1/power":              {"all_on_watts": allOn, "samples": samples},
		"GET /v1/members": {
			"format_version": 1, "unassigned": "n00200",
			"members": []jsonObject{
				{"name": "north1", "role": "leader", "host": "head1", "sites": []string{"north"}, "groups": []string{"rack1"}, "nodes": "n[00001-00040]", "count": 40},
				{"name": "south1", "role": "refused", "host": "head2", "sites": []string{}, "groups": []string{}, "nodes": "", "count": 0},
			},
			"fences": []jsonObject{{"by": "north2", "action": "off", "nodes": "n00041", "since": "2027-01-04T08:00:00Z", "until": "2027-01-04T08:10:00Z"}},
		},
		"GET /v1/managers":  {"managers": managers},
		"GET /v1/decisions": {"decisions": decisions[max(0, len(decisions)-200):]},
		"GET /v1/heat": {
			"it_watts": 32000, "cooling_watts": 8000, "total_watts": 40000, "supply_celsius": 17.5, "cop": 4, "pue": 1.25,
			"over_red_line": true, "red_line": 25, "slots": slots,
		},
		"GET /v1/plan": {
			"state": "running", "total": 6, "done": 1, "failed": 1, "under_way": 2, "began": now, "starts_only": false,
			"steps": []jsonObject{
				step("on", "done", "switch1", 1, "needed by n[00011-00012]", ""),
				step("on", "under_way", "n[00011-00012]", 2, "for batch", ""),
				step("on", "failed", "n00105", 1, "for batch", "no answer from its BMC"+suffix),
				step("off", "waiting", "n[00058-00059]", 2, "nothing needs it", ""),
				step("migrate", "waiting", "web[1-2]", 2, "n00058 -> n00011, to empty n00058", ""),
			},
			"unmet":   []jsonObject{{"demand": "backup" + suffix, "reason": "tape1 is held" + suffix}},
			"hazards": []jsonObject{},
		},
	}
}

func cannedNode(name, reason string, leases ...jsonObject) jsonObject {
	return jsonObject{
		"name": name, "power": "on", "assumed": false, "ready": true, "busy": false, "degraded": false, "drift": false,
		"adopted": true, "always_on": false, "watts": 250, "leases": append([]jsonObject{}, leases...), "reason": reason,
	}
}

// TestCannedAnswersFollowOpenAPI keeps the dashboard from being tested against an API that does not exist.
func TestCannedAnswersFollowOpenAPI(t *testing.T) {
	t.Parallel()
	type schema struct {
		Ref        string `json:"$ref"`
		Required   []string
		Enum       []any
		Properties map[string]*schema
		Items      *schema
	}
	var document struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{ Schema *schema }
			}
		}
		Components struct{ Schemas map[string]*schema }
	}
	text, err := os.ReadFile("../../internal/api/server/openapi.json")
	must(t, err)
	must(t, json.Unmarshal(text, &document))
	var check func(at string, s *schema, value any)
	check = func(at string, s *schema, value any) {
		if s == nil {
			t.Fatalf("%s is not in the document", at)
		}
		if s.Ref != "" {
			s = document.Components.Schemas[path.Base(s.Ref)]
		}
		if s.Enum != nil && !slices.Contains(s.Enum, value) {
			t.Errorf("%s cannot be %v", at, value)
		}
		items, _ := value.([]any)
		for _, item := range items {
			check(at+"[]", s.Items, item)
		}
		fields, _ := value.(jsonObject)
		for _, name := range s.Required {
			if fields[name] == nil {
				t.Errorf("%s lacks %s", at, name)
			}
		}
		for name, field := range fields {
			if s.Properties != nil {
				check(at+"."+name, s.Properties[name], field)
			}
		}
	}
	for call, answer := range cannedSite(5, "") {
		text, err := json.Marshal(answer)
		must(t, err)
		var value any
		must(t, json.Unmarshal(text, &value))
		route := strings.NewReplacer("GET ", "", "n00002", "{name}").Replace(call)
		check(call, document.Paths[route]["get"].Responses["200"].Content["application/json"].Schema, value)
	}
}
