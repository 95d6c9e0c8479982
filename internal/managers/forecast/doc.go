// Package forecast decides how many nodes to keep on for demand that has not come yet. It has no I/O and no clock.
//
// It works in three steps. Several predictors each say how often a job will take the demand to each level, and are trusted
// as far as they have been right (predictor.go, outlook.go). That gives each spare node a worth: the waits that it saves per
// second of idling (worth.go). The caller's patience then says what worth is enough.
package forecast
