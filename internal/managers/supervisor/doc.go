// Package supervisor runs the managers' loop against a real site: it is their clock, reads their sensors, runs
// their commands and stores their demand. Where there are members, it also shares the managers out among them.
//
// All the I/O is here so that package manage has none, and a simulation can stand in its place.
package supervisor
