// Package fleet defines the types that the rest of napctl uses: nodes, their needs, demand, schedules, power states, host
// lists, secrets and the kinds of provider. It does no I/O.
package fleet
