// Package sensor reads one number from a command, from Prometheus or from an SNMP agent.
package sensor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/web"
)

const maxReadingBytes = 1 << 20

// Source says where a number comes from. It has a Command, or an Agent, or else a Prometheus server.
type Source struct {
	Command []string
	Env     map[string]fleet.Secret

	// Prometheus is the server's URL, and Query gives one number.
	Prometheus fleet.Secret
	Query      string
	Headers    map[string]fleet.Secret
	CAFile     string

	// Agent is a host, with or without a port.
	Agent, OID string
	Community  fleet.Secret

	// Scale multiplies the number.
	Scale   float64
	Timeout time.Duration
}

// Read gives a finite number, or an error with no secret in it. Relative paths start at dir.
func (s Source) Read(ctx context.Context, dir string) (float64, error) {
	// Packages process and web check the sensor's other secrets.
	if err := cmp.Or(s.Prometheus.Err(), s.Community.Err()); err != nil {
		return 0, err
	}
	ctx, cancel := ulimit.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("no answer within %v", s.Timeout))
	defer cancel()
	read := queryPrometheus
	if s.Command != nil {
		read = runCommand
	} else if s.Agent != "" {
		read = getOID
	}
	text, err := read(ctx, s, dir)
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

func runCommand(ctx context.Context, s Source, dir string) (string, error) {
	output, err := process.Output(ctx, process.Command{Args: s.Command, Dir: dir, Env: s.Env}, maxReadingBytes)
	return string(output), err
}

func queryPrometheus(ctx context.Context, s Source, dir string) (string, error) {
	address, err := url.Parse(s.Prometheus.Reveal())
	if err != nil {
		return "", errors.New("its URL is not valid")
	}
	query := address.Query()
	query.Set("query", s.Query)
	address = address.JoinPath("api/v1/query")
	address.RawQuery = query.Encode()
	status, body, err := web.Fetch(ctx, web.Request{URL: fleet.NewSecret(address.String()), Headers: s.Headers, CAFile: s.CAFile, Dir: dir, ByProxy: true}, maxReadingBytes)
	if err != nil {
		return "", err
	}
	var reply struct {
		Status, ErrorType string
		Data              struct {
			ResultType string
			Result     []json.RawMessage
		}
	}
	if json.Unmarshal(body, &reply) != nil || reply.Status != "success" {
		return "", fmt.Errorf("the query failed with HTTP status %d %.20s", status, reply.ErrorType)
	}
	// A value is a time and then a number in quotes.
	var series struct{ Value []json.RawMessage }
	switch result := reply.Data.Result; {
	case reply.Data.ResultType == "scalar":
		series.Value = result
	case reply.Data.ResultType != "vector" || len(result) != 1:
		return "", fmt.Errorf("the query gives %d series, and must give one", len(result))
	default:
		_ = json.Unmarshal(result[0], &series) // It then has no value.
	}
	if len(series.Value) != 2 {
		return "", errors.New("the query gives no number")
	}
	return strings.Trim(string(series.Value[1]), `"`), nil
}

func getOID(ctx context.Context, s Source, _ string) (text string, err error) {
	err = ulimit.Run(ctx, ulimit.Socket, func() (err error) {
		text, err = querySNMP(ctx, s)
		return err
	})
	return text, err
}

func querySNMP(ctx context.Context, s Source) (string, error) {
	const tries = 3
	host, port := strings.Trim(s.Agent, "[]"), uint64(161)
	if name, digits, err := net.SplitHostPort(s.Agent); err == nil {
		if port, err = strconv.ParseUint(digits, 10, 16); err != nil {
			return "", errors.New("its port is not valid")
		}
		host = name
	}
	agent := &gosnmp.GoSNMP{
		Target: host, Port: uint16(port), Version: gosnmp.Version2c, Community: s.Community.Reveal(),
		Timeout: s.Timeout / tries, Retries: tries - 1, Context: ctx,
	}
	if err := agent.Connect(); err != nil {
		return "", err
	}
	// Only closing the socket ends a read.
	conn := agent.Conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer conn.Close()
	packet, err := agent.Get([]string{s.OID})
	if err != nil {
		return "", errors.New("no answer; the address or the community may be wrong")
	}
	if packet.Error != gosnmp.NoError || len(packet.Variables) != 1 || packet.Variables[0].Value == nil {
		return "", errors.New("the agent has no such OID")
	}
	if text, isText := packet.Variables[0].Value.([]byte); isText {
		return string(text), nil
	}
	return fmt.Sprint(packet.Variables[0].Value), nil
}
