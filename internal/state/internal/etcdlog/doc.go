// Package etcdlog keeps tables and journals in etcd, and changes them in
// transactions of any size, although etcd limits a request to 1.5 MiB and 128
// operations.
//
// Each table, and each journal, is a stream of numbered commits. A commit's data
// is compressed and cut into pieces, which are written ahead if they are many.
// They count once a compare-and-swap has moved the stream's head to that commit,
// which also deletes the pieces of any rival for its number. Readers go by the
// heads at one revision, and keep a copy of each table that they bring up to date.
//
// The keys, under PREFIX/state/:
//
//	now/format                        the version of all that follows, and of what is in the rows
//	now/head/STREAM                   the stream's last commit
//	now/lock                          the holder of the run lock, on a lease
//	now/turn/LEASE                    a writer that has lost a race, and goes before later ones
//	data/STREAM/NUMBER/ID/BLOB/PIECE  a commit's data
//	receipt/STREAM/SLOT               the IDs of the latest commits
//	starts/TIME/NUMBER                MainJournal's commits by their earliest entry
//	ends/TIME/NUMBER                  and by their latest
//	STREAM-starts/…, STREAM-ends/…    the same for a journal other than MainJournal
package etcdlog
