package views

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/steering"
)

// PartDocument is the JSON of a part of the steering tree, with all that is under it.
type PartDocument struct {
	Level    string          `json:"level"`
	Name     string          `json:"name"`
	Kind     string          `json:"kind"`
	Site     string          `json:"site"`
	Size     int             `json:"node_count"`
	Free     int             `json:"free_count"`
	Metrics  vectorJSON      `json:"metrics"`
	Weights  vectorJSON      `json:"weights"`
	Index    float64         `json:"index"`
	Nodes    string          `json:"nodes,omitzero"`
	Children []*PartDocument `json:"children,omitempty"`
}

type vectorJSON struct {
	FreeCapacity     float64 `json:"free_capacity"`
	EnergyEfficiency float64 `json:"energy_efficiency"`
	ThermalHeadroom  float64 `json:"thermal_headroom"`
	ManagementCost   float64 `json:"management_cost"`
}

// NewPartDocument returns nil for no part.
func NewPartDocument(f *fleet.Fleet, p *steering.Part) *PartDocument {
	if p == nil {
		return nil
	}
	document := &PartDocument{
		Level: p.Level, Name: p.Name, Kind: p.Kind, Site: p.Site, Size: p.Size, Free: p.Free,
		Metrics: vectorJSON(p.Metrics), Weights: vectorJSON(p.Weights), Index: p.Index, Nodes: fleet.FoldHosts(f.Names(p.Nodes)),
	}
	for i := range p.Children {
		document.Children = append(document.Children, NewPartDocument(f, &p.Children[i]))
	}
	return document
}
