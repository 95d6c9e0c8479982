// Package fleetgen makes synthetic fleets to test and measure the planner on,
// and holds the references that it is compared with: a greedy that counts
// nodes, and HiGHS, a general solver.
//
// The references answer one question: which nodes meet the demands and each
// other's run needs on the least power? They take no account of the needs to
// start and to stop, of which generated fleets have none.
package fleetgen
