package planner

// MakeWithin is Make with other limits, so that small fleets take the paths of large ones.
func MakeWithin(in Input, rounds, sequenceStates int) (*Plan, error) {
	return makeWithin(in, searchLimits{rounds, sequenceStates, sequenceStates})
}
