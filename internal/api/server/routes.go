package server

import (
	_ "embed"
	"encoding/json"
	"net/http"
)

//go:embed openapi.json
var openAPI json.RawMessage

// route is an operation of openapi.json. Its answer is written as JSON, unless it is an http.Handler.
type route struct {
	pattern string
	role    role
	answer  func(*call) (any, error)
}

var routes = []route{
	{"GET /v1/health", anybody, getHealth},
	{"GET /v1/openapi.json", anybody, func(*call) (any, error) { return openAPI, nil }},
	{"GET /metrics", viewer, reading(getMetrics)},
	{"GET /v1/daemon", viewer, getDaemon},
	{"GET /v1/events", viewer, func(c *call) (any, error) { return http.HandlerFunc(c.stream), nil }},

	{"GET /v1/fleet", viewer, reading(getFleet)},
	{"GET /v1/nodes", viewer, getNodes},
	{"GET /v1/nodes/{name}", viewer, reading(getNode)},
	{"GET /v1/graph", viewer, reading(getGraph)},
	{"GET /v1/plan", viewer, func(c *call) (any, error) { return c.daemon.LeadersPlan(c.Context()), nil }},
	{"GET /v1/members", viewer, reading(getMembers)},
	{"GET /v1/power", viewer, reading(getPower)},
	{"GET /v1/heat", viewer, reading(getHeat)},
	{"GET /v1/hierarchy", viewer, reading(getHierarchy)},

	{"GET /v1/nodes/{name}/needs", viewer, reading(getNeeds)},
	{"PUT /v1/nodes/{name}/needs/{kind}", admin, setOverlay},
	{"DELETE /v1/nodes/{name}/needs/{kind}", admin, removeOverlay},
	{"GET /v1/overlays", viewer, reading(getOverlays)},

	{"GET /v1/leases", viewer, reading(getLeases)},
	{"POST /v1/leases", member, taking(request)},
	{"GET /v1/leases/{id}", viewer, reading(getLease)},
	{"DELETE /v1/leases/{id}", member, taking(endLease)},
	{"POST /v1/release", member, taking(release)},
	{"POST /v1/kept-leases", member, taking(keep)},
	{"POST /v1/kept-leases/{id}/renew", member, taking(renew)},
	{"POST /v1/kept-leases/{id}/job", member, taking(keepForJob)},

	{"GET /v1/holds", viewer, reading(getHolds)},
	{"POST /v1/holds", admin, taking(hold)},
	{"POST /v1/unhold", admin, taking(unhold)},
	{"POST /v1/unquarantine", admin, taking(unquarantine)},
	{"POST /v1/marks", admin, mark},
	{"PUT /v1/pause", admin, taking(pause)},
	{"DELETE /v1/pause", admin, taking(unpause)},

	{"GET /v1/caps", viewer, reading(getCaps)},
	{"POST /v1/caps", admin, taking(setCap)},
	{"POST /v1/uncap", admin, taking(uncap)},

	{"GET /v1/vms", viewer, reading(getVMs)},
	{"POST /v1/vms", admin, taking(submitVM)},
	{"GET /v1/vms/{name}", viewer, reading(getVM)},
	{"DELETE /v1/vms/{name}", admin, taking(removeVM)},

	{"GET /v1/managers", viewer, reading(getManagers)},
	{"GET /v1/managers/{name}", viewer, reading(getManager)},
	{"PUT /v1/managers/{name}/profile", admin, taking(setProfile)},
	{"POST /v1/managers/{name}/stop", admin, taking(stopManager)},
	{"POST /v1/managers/{name}/start", admin, taking(startManager)},
	{"POST /v1/managers/{name}/events", admin, taking(raiseEvent)},
	{"GET /v1/decisions", viewer, getDecisions},
	{"POST /v1/objects", admin, taking(arrive)},
	{"DELETE /v1/objects/{name}", admin, taking(leave)},
}
