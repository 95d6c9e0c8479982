// Package forecast decides how many nodes to keep on for demand that has not come yet. It has no I/O and no clock.
package forecast
