package fleet

// Demand is a reason to have nodes on.
type Demand struct {
	Name  string
	Needs *Need
	// During says when the demand applies. The planner ignores it, so its caller
	// leaves out the demands that do not.
	During Schedule
}
