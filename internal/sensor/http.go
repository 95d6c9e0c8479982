package sensor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/util/jsonpath"
	"github.com/napctl/napctl/internal/util/web"
)

func fetch(ctx context.Context, s *policy.Sensor, address fleet.Secret, dir string) (status int, body []byte, err error) {
	status, body, err = web.Fetch(ctx, web.Request{URL: address, Headers: s.Headers, CAFile: s.CAFile, Dir: dir, ByProxy: true}, maxReadingBytes+1)
	if len(body) > maxReadingBytes {
		return 0, nil, fmt.Errorf("the answer is larger than the limit of %d MiB", maxReadingBytes>>20)
	}
	return status, body, err
}

func getHTTP(ctx context.Context, s *policy.Sensor, dir string) (string, error) {
	address := s.URL
	if s.ObjectURL != nil {
		address = fleet.NewSecret(textOf(s.ObjectURL))
	}
	status, body, err := fetch(ctx, s, address, dir)
	switch {
	case err != nil:
		return "", err
	case status/100 != 2:
		return "", fmt.Errorf("the HTTP status is %d, not 2xx", status)
	case s.JSONPath == nil:
		return string(body), nil
	}
	path, err := jsonpath.Parse(textOf(s.JSONPath))
	if err != nil {
		return "", fmt.Errorf("json_path %w", err)
	}
	text, err := path.Find(body)
	if text == "true" || text == "false" {
		text = textOfTruth(text == "true")
	}
	return text, err
}

func queryPrometheus(ctx context.Context, s *policy.Sensor, dir string) (string, error) {
	if err := s.URL.Err(); err != nil {
		return "", err
	}
	address, err := url.Parse(s.URL.Reveal())
	if err != nil {
		return "", errors.New("its URL is not valid")
	}
	query := address.Query()
	query.Set("query", textOf(s.Query))
	address = address.JoinPath("api/v1/query")
	address.RawQuery = query.Encode()
	status, body, err := fetch(ctx, s, fleet.NewSecret(address.String()), dir)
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
