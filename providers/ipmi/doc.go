// Package ipmi switches servers through their BMCs, over IPMI 2.0 (RMCP+).
//
// Each call logs in, sends its commands and logs out. A kept session would save
// five small round trips at each poll, but it would hold one of a BMC's few
// slots for minutes, outlive a killed process, and need to be noticed and
// replaced whenever the BMC dropped it, which looks just like a dead BMC.
//
// The messages and the cryptography are go-ipmi's. Its client is not used: it
// does not check a reply's signature, takes a repeated reply during login for
// the next one, and cannot withdraw a login that is half done.
package ipmi
