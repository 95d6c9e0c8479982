// Package solver finds the cheapest way to satisfy a network of threshold
// requirements. It knows nothing of nodes or power. The problem contains weighted
// set cover, so the solver works within a budget, and returns a lower bound with
// its solution. The budget counts work and never time, so the solution is the same on
// every run and with any number of cores.
//
// Each file has one technique, and begins with the reason for it. In reading order:
//
//	model.go      what the caller states
//	problem.go    the same as rows of a 0/1 program
//	solve.go      from the one to the other, and back
//	swaps.go      preferring what is on now
//	presolve.go   making the problem smaller, by way of:
//	  propagate.go  what follows from a decision
//	  split.go      parts that have nothing to do with each other
//	  merge.go      variables that only follow another
//	  inline.go     gates that hide the structure
//	  dominate.go   variables that are never worth taking
//	  cut.go        rows that rule out only fractions
//	strategy.go   which of the following gets how much work
//	relax.go      the linear relaxation, by a first-order method
//	bound.go      a proof, in integers, from its prices
//	greedy.go     a solution from a ranking
//	search.go     branch and bound, with branch.go, twins.go and cache.go
//	cluster.go    finding pods and teams
//	lagrange.go   solving those exactly, at prices, with parts.go
//	anneal.go     local search
//	parallel.go   using every core without depending on them
package solver
