//go:build !linux

package server

import "errors"

func peerOf(int) peer { return peer{err: errors.ErrUnsupported} }
