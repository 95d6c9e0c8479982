// Package importer turns other tools' files into napctl's configuration.
//
// Each reader fills a site with nodes, one by one. The site then folds them into
// blocks, and loads what it wrote, so that no result fails to validate.
//
// An input may hold a password anywhere, so messages quote names and keys, and
// never a command or a cell.
package importer
