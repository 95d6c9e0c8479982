//go:build !linux

package server

import "errors"

func peerOf(int) process { return process{err: errors.ErrUnsupported} }
