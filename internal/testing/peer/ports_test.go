package peer

import "testing"

// If the ports were only chosen at random, some of these 500 would be the same.
func TestNoPortIsReservedTwice(t *testing.T) {
	reserved := map[int]bool{}
	for range 500 {
		port := reservePort(t)
		if reserved[port] {
			t.Fatalf("port %d was given out twice", port)
		}
		reserved[port] = true
	}
}
