// Package sensor reads one number for a sensor, a signal or a meter: from a command, a Prometheus server, an HTTP
// server, an SNMP agent or a UPS.
package sensor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/providers/snmp"
)

const maxReadingBytes = 1 << 20

// Read gives a finite number, or an error with no secret in it. A sensor that names its object must have been bound
// to one. Relative paths start at dir.
func Read(ctx context.Context, s *policy.Sensor, dir string) (float64, error) {
	ctx, cancel := ulimit.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("no answer within %v", s.Timeout))
	defer cancel()
	text, err := readText(ctx, s, dir)
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	value *= s.Scale
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		// The answer is not quoted in the error, since it could hold a secret.
		return 0, errors.New("its answer is not one number")
	}
	return value, nil
}

func readText(ctx context.Context, s *policy.Sensor, dir string) (string, error) {
	switch {
	case s.Exec != nil:
		output, err := process.Output(ctx, process.Command{Args: collect.Map(s.Exec.Args, textOf), Dir: dir, Env: s.Exec.Env}, maxReadingBytes)
		return string(output), err
	case s.Query != nil:
		return queryPrometheus(ctx, s, dir)
	case s.IsHTTP:
		return getHTTP(ctx, s, dir)
	case s.SNMP != nil:
		// The client gives up a little earlier than Read, so that its own error names the likely cause.
		return snmp.Get(ctx, textOf(s.SNMP), textOf(s.OID), s.Login, s.Timeout*9/10)
	case s.NUT != nil:
		return getUPSVariable(ctx, s)
	default:
		return "", errors.New("it is only simulated")
	}
}

func textOf(e *policy.Expr) string { return e.Value.Text }

func textOfTruth(holds bool) string { return fmt.Sprint(policy.Truth(holds).Number) }
