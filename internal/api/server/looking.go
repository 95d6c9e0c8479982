package server

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control"
)

// getHealth is open to anybody, and so gives no detail.
func getHealth(c *call) (any, error) {
	status, word := http.StatusOK, "ok"
	if health := c.daemon.Health(); health.Fault() != "" {
		status, word = http.StatusServiceUnavailable, "failing"
	} else if health.Observed.IsZero() {
		word = "starting"
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, status, map[string]string{"status": word}) }), nil
}

type daemonJSON struct {
	User        string    `json:"user"`
	Role        string    `json:"role"`
	DryRun      bool      `json:"dry_run"`
	Started     time.Time `json:"started"`
	Loaded      time.Time `json:"loaded"`
	ReloadError string    `json:"reload_error"`
	Error       string    `json:"error"`
	StateDir    string    `json:"state_dir"`
	StatePrefix string    `json:"state_prefix,omitzero"`
}

func getDaemon(c *call) (any, error) {
	health := c.daemon.Health()
	return daemonJSON{c.name, c.role.String(), c.daemon.DryRun, health.Started, health.Loaded, health.ReloadError, health.Fault(), c.daemon.StateDir, c.daemon.StatePrefix}, nil
}

// recall gives every node and VM by the last readings.
func (c *call) recall() (views.Status, error) {
	o, err := c.site.Recall(c.Context())
	if err != nil {
		return views.Status{}, err
	}
	status := views.NewStatus(c.site.Site, o)
	status.Cached, status.Troubles = true, c.daemon.Health().Troubles
	return status, nil
}

func getMembers(c *call) (any, error) {
	members, err := c.site.Members(c.Context())
	if err != nil {
		return nil, err
	}
	return views.NewMembers(c.site.Site, members), nil
}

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
	selection := control.Selection{
		States: strings.FieldsFunc(q.Get("state"), func(r rune) bool { return r == ',' }),
		Leased: q.flag("leased"), Lease: q.number("lease", 0, 0, 1<<31-1), User: q.Get("user"),
	}
	if err := errors.Join(q.err, selection.Check()); err != nil {
		return nil, malformed("%v", err)
	}
	var status views.Status
	if fresh {
		if err := c.require(member); err != nil {
			return nil, err
		}
		site, o, err := c.daemon.Observe(c.Context(), q.Values["nodes"])
		if err != nil {
			return nil, err
		}
		status = views.NewStatus(site, o)
	}
	return c.use(func(c *call) (_ any, err error) {
		if !fresh {
			if status, err = c.recall(); err != nil {
				return nil, err
			}
		}
		if status.Shown, status.VMs, err = selection.Pick(status.Fleet, status.Observation, status.VMs, q.Values["nodes"]); err != nil {
			return nil, malformed("%v", err)
		}
		return status, nil
	})
}

func getGraph(c *call) (any, error) {
	status, err := c.recall()
	if err != nil {
		return nil, err
	}
	return views.NewGraph(c.site.Fleet, c.site.Demands, status.Observation), nil
}
