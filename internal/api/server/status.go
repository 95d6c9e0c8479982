package server

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/collect"
)

type healthJSON struct {
	Status string `json:"status"`
	// Problems has a count for each kind that the site has.
	Problems map[string]int `json:"problems"`
}

// getHealth is open to anybody, and so gives no detail. Only the daemon's own failure changes the status, since a
// monitor may restart a daemon for it.
func getHealth(c *call) (any, error) {
	status, word := http.StatusOK, "ok"
	if health := c.daemon.Board.Health(); health.Fault() != "" {
		status, word = http.StatusServiceUnavailable, "failing"
	} else if health.Observed.IsZero() {
		word = "starting"
	}
	counts := problem.Count(c.daemon.Board.Problems())
	maps.DeleteFunc(counts, func(_ string, n int) bool { return n == 0 })
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, status, healthJSON{word, counts}) }), nil
}

type daemonJSON struct {
	User        string            `json:"user"`
	Role        string            `json:"role"`
	DryRun      bool              `json:"dry_run"`
	Started     time.Time         `json:"started"`
	Loaded      time.Time         `json:"loaded"`
	ReloadError string            `json:"reload_error"`
	Error       string            `json:"error"`
	StateDir    string            `json:"state_dir"`
	StatePrefix string            `json:"state_prefix,omitzero"`
	Problems    []problem.Problem `json:"problems"`
}

func getDaemon(c *call) (any, error) {
	health := c.daemon.Board.Health()
	return daemonJSON{
		c.name, c.role.String(), c.daemon.DryRun, health.Started, health.Loaded, health.ReloadError, health.Fault(),
		c.daemon.StateDir, c.daemon.StatePrefix, collect.OrEmpty(c.daemon.Board.Problems()),
	}, nil
}

// recall gives every node and VM by the last readings.
func (c *call) recall() (views.Status, error) {
	o, err := observe.LastReadings(c.Context(), c.site)
	if err != nil {
		return views.Status{}, err
	}
	o.Problems = c.daemon.Board.Health().Problems
	return views.NewStatus(c.site.Config, o, true), nil
}

func getMembers(c *call) (any, error) { return c.service.Members(c.Context()) }

func getFleet(c *call) (any, error) {
	status, err := c.recall()
	if err != nil {
		return nil, err
	}
	return views.NewOverview(status), nil
}

func getNode(c *call) (any, error) {
	id, err := c.node()
	if err != nil {
		return nil, err
	}
	status, err := c.recall()
	if err != nil {
		return nil, err
	}
	status.Shown = []fleet.NodeID{id}
	return status.NodeDocument(), nil
}

func getNodes(c *call) (any, error) {
	q := query{Values: c.URL.Query()}
	fresh := q.flag("fresh")
	selection := observe.Selection{
		States: strings.FieldsFunc(q.Get("state"), func(r rune) bool { return r == ',' }),
		Leased: q.flag("leased"), Lease: q.number("lease", 0, 0, 1<<31-1), User: q.Get("user"),
	}
	if err := errors.Join(q.err, selection.Check()); err != nil {
		return nil, malformed("%v", err)
	}
	var observed views.Status
	if fresh {
		if err := c.require(member); err != nil {
			return nil, err
		}
		site, o, err := c.daemon.Observe(c.Context(), q.Values["nodes"])
		if err != nil {
			return nil, err
		}
		observed = views.NewStatus(site, o, false)
	}
	return c.use(func(c *call) (_ any, err error) {
		status := observed
		if !fresh {
			if status, err = c.recall(); err != nil {
				return nil, err
			}
		}
		if status, err = status.Select(selection, q.Values["nodes"]); err != nil {
			return nil, malformed("%v", err)
		}
		// The rounds' problems are added to a copy. A failed step and a lease show in the row of their node.
		status.Observation = new(*status.Observation)
		status.Problems = slices.Concat(status.Problems, collect.Filter(c.daemon.Board.Problems(), func(p problem.Problem) bool {
			return slices.Contains([]problem.Kind{problem.Unmet, problem.Hazard, problem.Cap, problem.Run}, p.Kind) && !slices.Contains(status.Problems, p)
		}))
		return status, nil
	})
}

func getGraph(c *call) (any, error) {
	status, err := c.recall()
	if err != nil {
		return nil, err
	}
	return views.NewGraph(c.site.Config.Fleet, c.site.Config.Demands, status.Observation), nil
}

type hierarchyJSON struct {
	Cell *views.PartDocument `json:"cell,omitempty"`
}

func getHierarchy(c *call) (any, error) {
	cell, err := ledger.Hierarchy(c.Context(), c.site)
	return hierarchyJSON{Cell: views.NewPartDocument(c.site.Config.Fleet, cell)}, err
}
