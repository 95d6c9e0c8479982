// Package snmp switches the outlets of PDUs and the ports of PoE switches, over
// SNMP versions 1, 2c and 3.
//
// A PDU has a slow processor and many outlets. So calls with the same PDU and login run one at a time, and reads that
// arrive together share packets. When a call finds the PDU silent, the calls that waited behind it fail too.
package snmp
