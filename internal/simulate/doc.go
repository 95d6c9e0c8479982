// Package simulate replays workloads against a site's own managers, planner and
// executor, on a virtual clock. It stands in for the devices and the schedulers, and for nothing else.
//
// Time is a time.Duration from time 0, and jumps from one event to the next. The same input gives the same Result.
package simulate
