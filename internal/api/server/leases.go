package server

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

type leaseJSON struct {
	ID     int                  `json:"id"`
	Owner  string               `json:"owner"`
	Nodes  []string             `json:"nodes"`
	Since  time.Time            `json:"since"`
	Until  time.Time            `json:"until"`
	Shared bool                 `json:"shared"`
	Reason string               `json:"reason"`
	Keeper string               `json:"keeper"`
	Route  *views.RouteDocument `json:"route,omitempty"`
}

func newLeaseJSON(l state.Lease) leaseJSON {
	return leaseJSON{l.ID, l.Owner, l.Nodes, l.Since, l.Until, l.Shared, l.Reason, l.Keeper, views.NewRouteDocument(l.Route)}
}

func (l leaseJSON) lease() state.Lease {
	return state.Lease{ID: l.ID, Owner: l.Owner, Nodes: l.Nodes, Since: l.Since, Until: l.Until, Shared: l.Shared, Reason: l.Reason, Keeper: l.Keeper}
}

type changedJSON struct {
	Nodes    []string `json:"nodes"`
	Doubtful []string `json:"doubtful,omitempty"`
}

func getLeases(c *call) (any, error) {
	ledger, err := c.site.ReadLedger(c.Context())
	if err != nil {
		return nil, err
	}
	leases := []leaseJSON{}
	for _, lease := range ledger.Leases {
		if c.site.Now().Before(lease.Until) {
			leases = append(leases, newLeaseJSON(lease))
		}
	}
	return map[string][]leaseJSON{"leases": leases}, nil
}

type leaseRequest struct {
	Nodes   string  `json:"nodes"`
	Count   int     `json:"count"`
	From    string  `json:"from"`
	Kind    string  `json:"kind,omitzero"`
	Seconds float64 `json:"seconds"`
	Shared  bool    `json:"shared"`
	Reason  words   `json:"reason"`
	Owner   words   `json:"owner"`
}

type grantedJSON struct {
	leaseJSON
	Extended bool `json:"extended"`
}

func request(c *call, body leaseRequest) (_ any, err error) {
	asked := ledger.LeaseRequest{Count: body.Count, From: body.From, Kind: body.Kind, Shared: body.Shared, Reason: string(body.Reason), Owner: string(body.Owner)}
	if asked.Term, err = term(body.Seconds); err != nil {
		return nil, err
	}
	switch picks := body.Count != 0 || body.From != "" || body.Kind != ""; {
	case !picks && body.Nodes == "":
		return nil, errNoNodes
	case picks && (body.Count < 1 || (body.From == "") == (body.Kind == "") || body.Nodes != ""):
		return nil, malformed("give nodes, or else a count of at least 1 with one of from and kind")
	}
	lease, extended, err := c.service.Request(c.Context(), []string{body.Nodes}, asked)
	return grantedJSON{newLeaseJSON(lease), extended}, err
}

func (c *call) leaseID() int {
	id, _ := strconv.Atoi(c.PathValue("id")) // No lease has the ID 0.
	return id
}

type progressJSON struct {
	leaseJSON
	Ready   bool   `json:"ready"`
	Pending string `json:"pending"`
	Fault   string `json:"fault"`
}

func getLease(c *call) (any, error) {
	lease, err := ledger.FindLease(c.Context(), c.site, c.leaseID())
	if err != nil {
		return nil, err
	}
	pending, fault := ledger.PendingNodes(c.Context(), c.site, lease, false)
	progress := progressJSON{leaseJSON: newLeaseJSON(lease), Ready: fault == nil && len(pending) == 0, Pending: fleet.FoldHosts(c.site.Config.Fleet.Names(pending))}
	if fault != nil {
		progress.Fault = fault.Error()
	}
	return progress, nil
}

func endLease(c *call, _ empty) (any, error) {
	lease, err := ledger.OwnLease(c.Context(), c.site, c.leaseID())
	if err != nil {
		return nil, err
	}
	return changedJSON{Nodes: lease.Nodes}, c.service.EndKept(c.Context(), lease)
}

type releaseRequest struct {
	Nodes string `json:"nodes"`
	All   bool   `json:"all"`
	Owner string `json:"owner"`
}

func release(c *call, body releaseRequest) (any, error) {
	if body.All == (body.Nodes != "") {
		return nil, malformed("give nodes or all, but not both")
	}
	var lists []string
	if !body.All {
		lists = []string{body.Nodes}
	}
	released, err := c.service.Release(c.Context(), lists, body.Owner)
	return changedJSON{Nodes: collect.OrEmpty(released)}, err
}

type keepRequest struct {
	Command string   `json:"command"`
	Nodes   string   `json:"nodes"`
	Hosts   []string `json:"hosts"`
}

type keptJSON struct {
	Lease *leaseJSON `json:"lease,omitempty"`
}

var (
	commandName = regexp.MustCompile(`^[a-z]{1,32}$`)
	jobID       = regexp.MustCompile(`^[[:graph:]]{0,300}$`)
	schedulers  = []string{"slurm", "pbs"}
)

func keep(c *call, body keepRequest) (any, error) {
	if !commandName.MatchString(body.Command) || slices.Contains(schedulers, body.Command) {
		return nil, malformed("command is a word in lower-case letters, and not the kind of a scheduler")
	}
	var lists []string
	if body.Nodes != "" {
		lists = []string{body.Nodes}
	}
	lease, err := c.service.KeepOnce(c.Context(), body.Command, body.Hosts, lists)
	if len(lease.Nodes) == 0 {
		return keptJSON{}, err
	}
	return keptJSON{new(newLeaseJSON(lease))}, err
}

// keptLease refuses any other, whose term max_lease bounds.
func (c *call) keptLease() (state.Lease, error) {
	lease, err := ledger.OwnLease(c.Context(), c.site, c.leaseID())
	if err == nil && (!commandName.MatchString(lease.Keeper) || lease.Job != "") {
		err = refuse(http.StatusConflict, "lease %d is not kept by a command", lease.ID)
	}
	return lease, err
}

func renew(c *call, _ empty) (any, error) {
	lease, err := c.keptLease()
	if err == nil {
		lease, err = ledger.RenewKept(c.Context(), c.site, lease.ID)
	}
	return newLeaseJSON(lease), err
}

type jobRequest struct {
	Kind string `json:"kind"`
	Job  string `json:"job"`
}

func keepForJob(c *call, body jobRequest) (any, error) {
	if !slices.Contains(schedulers, body.Kind) || !jobID.MatchString(body.Job) {
		return nil, malformed("kind is slurm or pbs, and job is a job's ID")
	}
	lease, err := c.keptLease()
	if err != nil {
		return nil, err
	}
	return empty{}, c.service.KeepForJob(c.Context(), lease, body.Kind, body.Job)
}
