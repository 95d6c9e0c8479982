// Package state keeps what must outlive a process: which nodes are adopted,
// what each was last seen as, what has failed, the journal and the run lock.
//
// A Store is one SQLite file or, for several machines, keys in etcd. The run lock
// is apart from it, so that reading and adopting go on while a long apply runs.
// No secret is ever given to a Store.
package state
