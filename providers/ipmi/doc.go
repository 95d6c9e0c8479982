// Package ipmi switches servers through their BMCs, over IPMI 2.0 (RMCP+).
//
// A weak BMC can crash under frequent logins, and every BMC has few session slots.
// So calls that follow each other share a session, which ends a few seconds after the last of them.
//
// The messages and the cryptography are go-ipmi's. Its client is not used: it
// does not check a reply's signature, takes a repeated reply during login for
// the next one, and cannot withdraw a login that is half done.
package ipmi
