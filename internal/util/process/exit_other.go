//go:build !linux

package process

// awaitExit leaves the waiting to Cmd.Wait, since only Linux counts threads as processes.
func awaitExit(int) {}
