package server

import "github.com/napctl/napctl/internal/cli/views"

type hierarchyJSON struct {
	Cell *views.PartDocument `json:"cell,omitempty"`
}

func getHierarchy(c *call) (any, error) {
	cell, err := c.site.Hierarchy(c.Context())
	return hierarchyJSON{Cell: views.NewPartDocument(c.site.Fleet, cell)}, err
}
