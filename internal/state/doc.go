// Package state keeps what must outlive a process: the [Ledger] of leases, holds and other facts about the whole site,
// a [Record] for each node, the journal, the chunks of the energy accounts, the providers' notes and the run lock.
//
// A Store is one SQLite file or, for several machines, keys in etcd. The run lock is separate from the data, so that
// other commands can read and adopt while a long apply runs. No secret is ever given to a Store.
package state
