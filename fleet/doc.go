// Package fleet is napctl's vocabulary: nodes, their needs, demand, schedules,
// power states, host lists, secrets and the kinds of provider. It does no I/O,
// and every other package speaks in its terms.
package fleet
