// Package snmp switches the outlets of PDUs and the ports of PoE switches, over
// SNMP versions 1, 2c and 3.
//
// A PDU has a slow processor and many outlets. So the calls that share a login
// to one take turns, reads that arrive together share packets, and when a turn
// finds the PDU silent, the calls that waited behind it fail with it.
package snmp
