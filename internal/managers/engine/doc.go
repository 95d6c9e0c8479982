// Package engine is the loop of the autonomic managers: one for each managed object, which
// reads its sensors, talks to its neighbours, and acts by its policies. A manager
// switches no node. It changes its demand, and the planner keeps every rule.
//
// The package has no I/O and no clock. Its World is package supervisor in the daemon, and package simulate in a simulation.
package engine
