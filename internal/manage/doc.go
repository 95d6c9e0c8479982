// Package manage runs the autonomic managers: one for each managed object, which
// reads its sensors, talks to its neighbours, and acts by its policies. A manager
// switches no node. It changes its demand, and the planner keeps every rule.
package manage
