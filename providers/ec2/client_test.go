package ec2

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"strings"
	"testing"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/napctl/napctl/internal/testing/peer"
)

// stallingConn returns late from the write that carries a given text, as on a busy machine.
type stallingConn struct {
	net.Conn
	after string
	until <-chan struct{}
}

func (c stallingConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if bytes.HasSuffix(data, []byte(c.after)) {
		<-c.until
	}
	return n, err
}

func TestAnswerThatOvertakesTheEndOfTheRequestIsReadWhole(t *testing.T) {
	const question, answer = "Action=DescribeInstances", "<DescribeInstancesResponse/>"
	answerBegun, requestEnded := make(chan struct{}), make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		if err := <-requestEnded; err != nil {
			t.Errorf("the request ended with %v, which drops the connection", err)
		}
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	peer.IsolateAWS(t, server.URL)

	c := &client{account: account{endpoint: server.URL}}
	defer c.close()
	api, err := c.load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c.transport.Load().DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return stallingConn{Conn: conn, after: question, until: answerBegun}, err
	}

	request := &smithyhttp.Request{Request: &http.Request{
		Method: http.MethodPost, Header: http.Header{}, ContentLength: int64(len(question)),
		URL: &url.URL{Scheme: "http", Host: server.Listener.Addr().String()},
	}}
	if request, err = request.SetStream(strings.NewReader(question)); err != nil {
		t.Fatal(err)
	}
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { requestEnded <- info.Err },
	})
	result, _, err := smithyhttp.NewClientHandlerWithOptions(api.options.HTTPClient).Handle(ctx, request)
	close(answerBegun)
	response, ok := result.(*smithyhttp.Response)
	if err != nil || !ok {
		t.Fatalf("got %T, %v", result, err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != answer {
		t.Errorf("read %q, %v; want %q", body, err, answer)
	}
}
