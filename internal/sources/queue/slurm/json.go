package slurm

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/phrase"
)

// number is bare or null up to Slurm 22.05, and an object from 23.02. It is zero if it is unset or infinite.
type number int64

func (n *number) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var wrapped struct {
		Set    bool    `json:"set"`
		Number float64 `json:"number"`
	}
	var err error
	if decoder.PeekKind() == '{' {
		err = json.UnmarshalDecode(decoder, &wrapped)
	} else {
		wrapped.Set, err = true, json.UnmarshalDecode(decoder, &wrapped.Number)
	}
	// Slurm's marks for "unset" and "infinite" lie just below 2^32.
	const sensible = 1<<32 - 3
	if wrapped.Set && wrapped.Number > 0 && wrapped.Number < sensible {
		*n = number(wrapped.Number)
	}
	return err
}

// list is words with commas between them. Newer versions of Slurm give an array.
type list string

func (l *list) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*string)(l))
	}
	var words []string
	err := json.UnmarshalDecode(decoder, &words)
	*l = list(strings.Join(words, ","))
	return err
}

func (l list) words() []string { return scheduler.Split(string(l), ",") }

func (l list) has(words ...string) bool {
	for word := range strings.SplitSeq(string(l), ",") {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}

// records hands the items of an array to a function one by one, so that a long queue is never in memory whole.
type records[T any] struct {
	each     func(*T) error
	isListed bool
}

func (r *records[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return decoder.SkipValue()
	}
	r.isListed = true
	// A job has some 135 fields, and 35 are of interest. One core drops the others, and a second decodes what is left.
	texts, failed, wanted := make(chan []byte, 1024), make(chan error), fieldsOf[T]()
	go func() {
		var err error
		for text := range texts {
			var record T
			if err = cmp.Or(err, json.Unmarshal(text, &record, lenient)); err == nil {
				err = r.each(&record)
			}
		}
		failed <- err
	}()
	_, err := decoder.ReadToken()
	for text := []byte(nil); err == nil && decoder.PeekKind() != ']'; {
		text, err = appendFields(text[:0], decoder, wanted)
		texts <- bytes.Clone(text)
	}
	close(texts)
	if err = cmp.Or(err, <-failed); err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// fieldsOf returns the names that a struct has in JSON, with their quotes.
func fieldsOf[T any]() map[string]bool {
	var fields map[string]jsontext.Value
	text, _ := json.Marshal(new(T)) // The records have nothing that could fail.
	_ = json.Unmarshal(text, &fields)
	names := map[string]bool{}
	for name := range fields {
		names[strconv.Quote(name)] = true
	}
	return names
}

// appendFields copies the next object, with only some of its fields.
func appendFields(text []byte, decoder *jsontext.Decoder, wanted map[string]bool) ([]byte, error) {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, cmp.Or(err, errors.New("an item of its list is no object"))
	}
	text = append(text, '{')
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadValue()
		isWanted := wanted[string(name)]
		if isWanted {
			text = append(append(text, name...), ':')
		}
		value, unread := decoder.ReadValue()
		if err = cmp.Or(err, unread); err != nil {
			return nil, err
		}
		if isWanted {
			text = append(append(text, value...), ',')
		}
	}
	_, err := decoder.ReadToken()
	return append(bytes.TrimSuffix(text, []byte{','}), '}'), err
}

type reply struct {
	Errors []struct {
		Description string `json:"description"`
		Error       string `json:"error"`
		Source      string `json:"source"`
	} `json:"errors"`
	Nodes records[nodeRecord] `json:"nodes"`
	Jobs  records[jobRecord]  `json:"jobs"`
}

func decodeReply(output io.Reader, eachNode func(*nodeRecord) error, eachJob func(*jobRecord) error) (r reply, err error) {
	r.Nodes.each, r.Jobs.each = eachNode, eachJob
	if err := json.UnmarshalRead(bufio.NewReaderSize(output, 1<<16), &r, lenient); err != nil {
		return r, fmt.Errorf("its output is not Slurm's JSON: %w", err)
	}
	if len(r.Errors) > 0 {
		e := r.Errors[0]
		return r, fmt.Errorf("it reports an error: %s", phrase.WithReason(cmp.Or(e.Description, e.Error), e.Source))
	}
	return r, nil
}

var errNoNodes = errors.New("its output has no list of nodes")

func decodeNodes(output io.Reader) (nodes []nodeRecord, err error) {
	_, err = decodeReply(output, func(n *nodeRecord) error {
		nodes = append(nodes, *n)
		return nil
	}, func(*jobRecord) error { return nil })
	if err == nil && len(nodes) == 0 {
		err = errNoNodes
	}
	return nodes, err
}

func decodeJobs(output io.Reader, each func(*jobRecord) error) error {
	r, err := decodeReply(output, func(*nodeRecord) error { return nil }, each)
	if err == nil && !r.Jobs.isListed {
		err = errors.New("its output has no list of jobs")
	}
	return err
}

// lenient allows for a job's name, which may be any bytes.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
