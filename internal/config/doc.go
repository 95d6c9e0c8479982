// Package config reads a directory of HCL files into the types of package
// fleet. It reports every error in one go, each with its place and a way to
// mend it, and never with a source line or a sensitive value.
//
// The language is described in docs/reference/configuration.md.
package config
