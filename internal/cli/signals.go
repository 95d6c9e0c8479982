package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// exitGrace is how long an interrupted command has to close its device sessions.
const exitGrace = 2 * time.Second

// signals turns interruptions into an orderly end. While nodes are being
// switched the first one only drains; any other cancels ctx.
type signals struct {
	ctx       context.Context
	windDown  chan struct{}
	switching atomic.Bool
	received  chan os.Signal
}

func watchSignals() *signals {
	ctx, cancel := context.WithCancel(context.Background())
	received := make(chan os.Signal, 2)
	s := &signals{ctx: ctx, windDown: make(chan struct{}), received: received}
	signal.Notify(received, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-received
		close(s.windDown)
		code := exitError
		if s.switching.Load() {
			<-received
			code = exitIncomplete
		}
		cancel()
		time.Sleep(exitGrace)
		os.Exit(int(code))
	}()
	return s
}

// handOver leaves the signals to a program that napctl is about to run. Until
// that is under way they are caught and dropped, so that the lease is always ended.
func (s *signals) handOver() error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM)
	signal.Stop(s.received)
	select {
	case <-s.windDown:
		return errors.New("interrupted")
	default:
		return nil
	}
}

// outliveOutput keeps a closed pipe or a lost terminal from ending the process.
// The signals are caught and not ignored, since children would inherit that.
func outliveOutput() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP) }
