package server

import (
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	maxBody     = 1 << 20
	readWithin  = 30 * time.Second
	writeWithin = time.Minute

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

func (s *Server) handler() http.Handler {
	mux, origins := http.NewServeMux(), http.NewCrossOriginProtection()
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := s.call(route, r)
			respond(w, r, answer, err)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if s.Static != nil && isSafe(r) && !strings.HasPrefix(r.URL.Path, "/v1/") {
			respond(w, r, s.Static, nil)
		} else {
			respond(w, r, nil, refuse(http.StatusNotFound, "there is no such route; /v1/openapi.json lists them"))
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		var err error
		switch {
		case r.ContentLength > maxBody:
			err = errTooLarge
		case isRebound(r):
			err = refuse(http.StatusMisdirectedRequest, "without TLS, the daemon answers only to localhost and loopback addresses")
		case origins.Check(r) != nil:
			err = refuse(http.StatusForbidden, "a page of another site may change nothing here")
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			mux.ServeHTTP(w, r)
			return
		}
		respond(w, r, nil, err)
	})
}

var errTooLarge = refuse(http.StatusRequestEntityTooLarge, "a request's body is 1 MiB at most")

func isSafe(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func hasBody(r *http.Request) bool { return r.Method == http.MethodPost || r.Method == http.MethodPut }

// isRebound finds a page whose own name has been pointed at loopback. Under TLS the certificate gives that away.
func isRebound(r *http.Request) bool {
	if r.TLS != nil || r.Context().Value(peerKey{}) != nil {
		return false
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	address, err := netip.ParseAddr(host)
	return !strings.EqualFold(host, "localhost") && (err != nil || !address.IsLoopback())
}

// call checks the caller's rights before it reads any of the body.
func (s *Server) call(route route, r *http.Request) (answer any, err error) {
	c := &call{Server: s, Request: r}
	if route.role > anybody {
		if c.identity, err = s.identify(r); err != nil {
			return nil, err
		}
	}
	if err := c.require(route.role); err != nil {
		return nil, err
	}
	// No form can send this type, and no script of another site can without leave.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); hasBody(r) && kind != "application/json" {
		return nil, refuse(http.StatusUnsupportedMediaType, "send the body as application/json")
	}
	answer, err = route.answer(c)
	if !isSafe(r) {
		s.daemon.Log.Info("call", "user", c.name, "route", route.pattern, "status", statusOf(r, err))
	}
	return answer, err
}
