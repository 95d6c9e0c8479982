package state

import (
	"crypto/sha256"
	"encoding/binary"
)

// checksum guards a stored text and the name that it is stored under. SQLite
// checks the structure of its pages but not the values in them.
func checksum(name string, text []byte) int64 {
	sum := sha256.Sum256(append([]byte(name+"\x00"), text...))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// row is the ledger, which has no name, or a node's record, as it is stored.
type row struct {
	name     string
	text     []byte
	checksum int64
}

func decodeRow[T Ledger | Record](what string, r row, into *T) error {
	if checksum(r.name, r.text) != r.checksum {
		return damage(what + " does not match its checksum")
	}
	return decodeStored(what, r.text, into)
}
