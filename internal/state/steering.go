package state

// Steering is the current shape of the tree that routes requests. Its JSON form is part of the stored format, as is
// that of the other types in this file.
type Steering struct {
	// GroupSize and SwitchSize are those that the tree began with.
	GroupSize  int `json:"group_size"`
	SwitchSize int `json:"switch_size"`
	// Weights is by level, from the cell down to the groups.
	Weights []SteeringWeights `json:"weights"`
	Groups  []SteeredGroup    `json:"groups"`
}

// SteeringWeights says how much each metric counts towards a suitability index.
type SteeringWeights struct {
	FreeCapacity     float64 `json:"free_capacity"`
	EnergyEfficiency float64 `json:"energy_efficiency"`
	ThermalHeadroom  float64 `json:"thermal_headroom"`
	ManagementCost   float64 `json:"management_cost"`
}

// SteeredGroup is a group of nodes, and the switch that it is under.
type SteeredGroup struct {
	Name   string `json:"name"`
	Switch string `json:"switch"`
	Kind   string `json:"kind,omitzero"`
	Site   string `json:"site,omitzero"`
	// Nodes has host lists, by the group or the rack that the configuration gave those nodes, which may be "".
	Nodes map[string]string `json:"nodes"`
}

// Route is the way that a request took through the tree.
type Route struct {
	// Hops are the router, the switch and the group.
	Hops []Hop `json:"hops"`
	// Changes says in clauses how the tree was rearranged for it.
	Changes []string `json:"changes,omitempty"`
	// Refusals counts the candidates that could not serve it.
	Refusals int `json:"refusals,omitzero"`
}

// Hop is a part of the tree, with the suitability index that it was chosen by.
type Hop struct {
	Level string  `json:"level"`
	Name  string  `json:"name"`
	Index float64 `json:"index"`
}
