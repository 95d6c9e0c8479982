package peer

import "testing"

// So many ports from a listener on port 0, or from a random choice alone, would have a dozen repeats.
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
