// Package energy estimates the electricity, money and CO2 that declared draws
// come to, at flat rates or at rates that change with time. It has no clock, and
// reads nothing but series files.
package energy
