// Package executor carries out a plan's steps. It is a state machine with no
// goroutine, clock or I/O: replies go in, and commands and the time of the next
// wake-up come out. The same code therefore runs against devices and on a
// virtual clock.
//
// A start reads the device, is journalled, sends the command, polls until the
// device is on and then until the node is ready, and is journalled again. A stop
// reads the device, makes sure once more that the node may be stopped, is
// journalled, sends the command, polls until the device is off, and is journalled again.
// A step of a VM is one command between two entries of the journal.
package executor
