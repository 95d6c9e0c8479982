// Package config reads a directory of HCL files into a [Site]. It reports every error in one run, each with its
// position and a remedy. No error quotes a source line or a sensitive value.
//
// Each type of top-level block has a file here, and blocks.go lists them. The language is described in
// docs/reference/configuration.md.
package config
