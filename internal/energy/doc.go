// Package energy estimates the electricity, money and CO2 of declared draws, at flat rates or at rates that change with
// time. It has no clock, and reads nothing but series files.
package energy
