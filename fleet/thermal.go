package fleet

// Thermal is how a room is cooled. Temperatures are in °C. It is never changed once built.
type Thermal struct {
	// PUE, if not zero, is the total draw divided by the nodes' draw, and replaces the model of the room. Of the other
	// fields, only PlanningLoad is then used.
	PUE float64
	// RedLine is the hottest inlet allowed, and MinSupply the coldest air that the coolers make.
	RedLine, MinSupply float64
	// Supply, if set, is the temperature of the coolers' air. Otherwise they supply the warmest air that keeps every
	// inlet within RedLine.
	Supply *float64
	// COP holds the coefficients, from the constant up, of a polynomial in the supply
	// temperature. From MinSupply to RedLine it is positive, and never falls.
	COP []float64
	// Slots have no node in common. A node in no slot is cooled, but warms no inlet.
	Slots []Slot
	// PlanningLoad is the load, from 0 to 1, that a plan assumes for running nodes.
	PlanningLoad float64
}

// Slot is some nodes that share an inlet: a server, a chassis or a rack.
type Slot struct {
	Name  string
	Nodes []NodeID
	// Rise is the slot's row of the recirculation matrix, scaled: the kelvins that a
	// watt in each slot adds to this inlet. None is negative.
	Rise []float64
}
