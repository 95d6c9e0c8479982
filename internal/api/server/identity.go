package server

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/util/textfile"
	"github.com/napctl/napctl/internal/util/unixgroup"
)

// role includes the rights of those before it.
type role int

const (
	anybody role = iota
	viewer
	member
	admin
)

var roleNames = []string{"none", "viewer", "user", "admin"}

func (r role) String() string { return roleNames[r] }

type identity struct {
	name string
	role role
}

// token holds only a digest, which has one length and so compares in constant time.
type token struct {
	identity
	digest [sha256.Size]byte
}

const (
	shortestToken     = 20
	maxTokenFileBytes = 1 << 20
)

// readTokens quotes nothing from the file, where any field may be a token out of place.
func readTokens(path string) ([]token, error) {
	text, err := textfile.Read(path, maxTokenFileBytes)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || info.Mode()&0o026 != 0 {
		return nil, fmt.Errorf("others can read or change %s; run `chmod 600` on it", path)
	}
	var tokens []token
	for i, line := range strings.Split(string(text), "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if len(fields) != 3 || slices.Index(roleNames, fields[1]) < int(viewer) || len(fields[2]) < shortestToken {
			return nil, fmt.Errorf("%s:%d: a line has a name, then viewer, user or admin, then a token of %d characters or more", path, i+1, shortestToken)
		}
		next := token{identity{fields[0], role(slices.Index(roleNames, fields[1]))}, sha256.Sum256([]byte(fields[2]))}
		if slices.ContainsFunc(tokens, func(t token) bool { return t.digest == next.digest }) {
			return nil, fmt.Errorf("%s:%d: an earlier line has the same token", path, i+1)
		}
		tokens = append(tokens, next)
	}
	return tokens, nil
}

// process is the one at the other end of a Unix socket, as it was when it connected.
type process struct {
	uid    uint32
	groups []uint32
	err    error
}

type peerKey struct{}

func withPeer(ctx context.Context, conn net.Conn) context.Context {
	socket, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		return ctx
	}
	var p process
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { p = peerOf(int(fd)) })
	}
	if err != nil {
		p.err = err
	}
	return context.WithValue(ctx, peerKey{}, p)
}

func (s *Server) identify(r *http.Request) (identity, error) {
	if p, isLocal := r.Context().Value(peerKey{}).(process); isLocal {
		if p.err != nil {
			return identity{}, refuse(http.StatusUnauthorized, "the kernel does not tell who is calling: %v", p.err)
		}
		return p.identity(s.daemon.Settings().AdminGroup), nil
	}
	var found identity
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		digest := sha256.Sum256([]byte(secret))
		for _, t := range *s.tokens.Load() {
			if subtle.ConstantTimeCompare(digest[:], t.digest[:]) == 1 {
				found = t.identity
			}
		}
	}
	if found.role == anybody {
		return found, refuse(http.StatusUnauthorized, "send a valid token, as in `Authorization: Bearer TOKEN`")
	}
	return found, nil
}

func (p process) identity(adminGroup string) identity {
	uid := strconv.FormatUint(uint64(p.uid), 10)
	who := identity{"uid " + uid, member}
	if named, err := user.LookupId(uid); err == nil {
		who.name = named.Username
	}
	gid, found := unixgroup.ID(adminGroup)
	if p.uid == 0 || int64(p.uid) == int64(os.Geteuid()) || found && slices.Contains(p.groups, gid) {
		who.role = admin
	}
	return who
}
