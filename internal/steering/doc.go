// Package steering finds nodes of a kind for a request, in a tree that rearranges itself to serve it.
//
// The tree has one cell, a router for each kind of node, switches, and groups of nodes. Metrics are added up from
// the nodes, weights trickle down from the cell, and their product ranks the parts that a request is offered to.
// A part that has too few free nodes makes a deal with its siblings. Groups trade nodes and switches trade groups, by
// the same code. The design follows chapter 3 of the CloudLightning book (Xiong and others, 2018).
//
// The package has no I/O and no clock.
package steering
