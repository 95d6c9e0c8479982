package server

import (
	"fmt"
	"net/http"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/napctl/napctl/internal/control/ledger"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/state"
)

func getVMs(c *call) (any, error) {
	status, err := c.recall()
	return map[string]any{"vms": views.VMDocuments(status.VMs...)}, err
}

func getVM(c *call) (any, error) { return c.vm(c.PathValue("name")) }

func (c *call) vm(name string) (any, error) {
	status, err := c.recall()
	if err != nil {
		return nil, err
	}
	vm, found := observe.FindVM(status.VMs, name)
	if !found {
		return nil, refuse(http.StatusNotFound, "no VM is named %.80q", name)
	}
	return views.VMDocuments(vm)[0], nil
}

// vmRequest has no definition, with which a caller could reach any file of a host.
type vmRequest struct {
	Name   string             `json:"name"`
	Size   map[string]float64 `json:"size"`
	Hosts  string             `json:"hosts"`
	Pinned bool               `json:"pinned"`
	Apart  []string           `json:"apart"`
}

func submitVM(c *call, body vmRequest) (any, error) {
	for resource, amount := range body.Size {
		if amount < 0.001 || amount > 1e9 {
			return nil, malformed("its size in %.60q must be from 0.001 to 1000000000", resource)
		}
	}
	submission := state.Submission{Name: body.Name, Size: views.InThousandths(body.Size), Hosts: body.Hosts, Pinned: body.Pinned, Apart: body.Apart}
	if _, err := ledger.SubmitVM(c.Context(), c.site, submission); err != nil {
		return nil, err
	}
	vm, err := c.vm(body.Name)
	if err != nil {
		return nil, fmt.Errorf("it was submitted, and then: %w", err)
	}
	return vm, nil
}

func removeVM(c *call, _ empty) (any, error) {
	return empty{}, ledger.RemoveVM(c.Context(), c.site, c.PathValue("name"))
}
