package cluster

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Each pair of sessions has one key in each direction, which the receiver watches. Every write to it is a frame:
// a serial number, a byte that says whether more follow, and a part of some letters in compressed JSON.
// The key has the receiver's lease, so nothing is ever deleted by hand.

const (
	// maxFrame is well under the 1.5 MiB that etcd takes by default.
	maxFrame  = 512 << 10
	frameHead = 9
	// gatherTime lets the letters of a burst share a frame.
	gatherTime = 10 * time.Millisecond
)

// letter is a request if it has a Method, and otherwise the reply to the one with its ID.
type letter struct {
	ID      int             `json:"id"`
	Method  string          `json:"method,omitzero"`
	Within  time.Duration   `json:"within,omitzero"`
	Body    json.RawMessage `json:"body,omitempty"`
	Failure string          `json:"failure,omitzero"`
}

// post is a session's mail.
type post struct {
	// inboxes is touched only by the session's loop.
	inboxes map[clientv3.LeaseID]*inbox

	lock     sync.Mutex
	lastID   int
	awaited  map[int]chan letter
	outboxes map[clientv3.LeaseID]*outbox
}

type inbox struct {
	serial uint64
	parts  []byte
}

type outbox struct {
	letters   []letter
	isSending bool
	serial    uint64
}

func newPost() *post {
	return &post{inboxes: map[clientv3.LeaseID]*inbox{}, awaited: map[int]chan letter{}, outboxes: map[clientv3.LeaseID]*outbox{}}
}

// expect gives the request its ID.
func (p *post) expect(request *letter) (replies <-chan letter, forget func()) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.lastID++
	id, c := p.lastID, make(chan letter, 1)
	request.ID, p.awaited[id] = id, c
	return c, func() {
		p.lock.Lock()
		defer p.lock.Unlock()
		delete(p.awaited, id)
	}
}

func (s *session) send(to clientv3.LeaseID, l letter) {
	s.post.lock.Lock()
	defer s.post.lock.Unlock()
	if s.post.outboxes[to] == nil {
		s.post.outboxes[to] = &outbox{}
	}
	box := s.post.outboxes[to]
	box.letters = append(box.letters, l)
	if !box.isSending {
		box.isSending = true
		go s.empty(to, box)
	}
}

func (s *session) empty(to clientv3.LeaseID, box *outbox) {
	for {
		time.Sleep(gatherTime)
		s.post.lock.Lock()
		letters := box.letters
		box.letters, box.isSending = nil, len(letters) > 0
		s.post.lock.Unlock()
		if len(letters) == 0 {
			return
		}
		var packed bytes.Buffer
		packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // The level is valid, and a buffer takes every write.
		_ = json.NewEncoder(packer).Encode(letters)
		_ = packer.Close()
		for rest := packed.Bytes(); len(rest) > 0; {
			size, more := min(len(rest), maxFrame), byte(0)
			box.serial++
			if size < len(rest) {
				more = 1
			}
			s.deliver(to, slices.Concat(binary.BigEndian.AppendUint64(nil, box.serial), []byte{more}, rest[:size]))
			rest = rest[size:]
		}
	}
}

// deliver tries for as long as both sessions last. The receiver knows a frame that comes twice by its number.
func (s *session) deliver(to clientv3.LeaseID, frame []byte) {
	for {
		err := s.put(s.life, s.keys.mail(to)+strconv.FormatInt(int64(s.lease), 16), string(frame), clientv3.WithLease(to))
		if err == nil || errors.Is(err, rpctypes.ErrLeaseNotFound) || !s.rest(s.life) {
			return
		}
	}
}

func (s *session) receive(key, frame []byte) {
	number, err := strconv.ParseInt(path.Base(string(key)), 16, 64)
	from := clientv3.LeaseID(number)
	if err != nil || len(frame) < frameHead {
		return
	}
	if s.post.inboxes[from] == nil {
		s.post.inboxes[from] = &inbox{}
	}
	box := s.post.inboxes[from]
	if binary.BigEndian.Uint64(frame) <= box.serial {
		return
	}
	box.serial, box.parts = binary.BigEndian.Uint64(frame), append(box.parts, frame[frameHead:]...)
	if frame[frameHead-1] != 0 {
		return
	}
	var letters []letter
	if err := json.NewDecoder(flate.NewReader(bytes.NewReader(box.parts))).Decode(&letters); err != nil {
		s.end() // Whoever waits for these then learns that they are lost.
	}
	box.parts = nil
	s.post.lock.Lock()
	defer s.post.lock.Unlock()
	for _, l := range letters {
		if l.Method != "" {
			go func() { s.send(from, s.serve(s.life, l)) }()
		} else if c := s.post.awaited[l.ID]; c != nil {
			delete(s.post.awaited, l.ID)
			c <- l
		}
	}
}
