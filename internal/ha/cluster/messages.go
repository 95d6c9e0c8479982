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

// Each pair of sessions has one key in each direction, which the receiver watches. Every write to the key is a frame: a serial
// number, a byte that says whether more frames follow, and a part of a list of messages in compressed JSON. The key has the
// receiver's lease, so etcd deletes it when the receiver's session ends.

const (
	// maxFrame is well under the 1.5 MiB that etcd takes by default.
	maxFrame         = 512 << 10
	frameHeaderBytes = 9
	// gatherTime lets the messages of a burst share a frame.
	gatherTime = 10 * time.Millisecond
)

// message is a request if it has a Method, and otherwise the reply to the request with the same ID.
type message struct {
	ID      int             `json:"id"`
	Method  string          `json:"method,omitzero"`
	Timeout time.Duration   `json:"within,omitzero"`
	Body    json.RawMessage `json:"body,omitempty"`
	Failure string          `json:"failure,omitzero"`
}

// mailbox holds a session's messages that are being sent, received or awaited.
type mailbox struct {
	// inboxes is touched only by the session's loop.
	inboxes map[clientv3.LeaseID]inbox

	lock     sync.Mutex
	lastID   int
	awaited  map[int]chan message
	outboxes map[clientv3.LeaseID]*outbox
}

type inbox struct {
	serial uint64
	parts  []byte
}

type outbox struct {
	messages  []message
	isSending bool
	serial    uint64
}

func newMailbox() *mailbox {
	return &mailbox{inboxes: map[clientv3.LeaseID]inbox{}, awaited: map[int]chan message{}, outboxes: map[clientv3.LeaseID]*outbox{}}
}

// expect gives the request an ID, and returns the channel on which its reply will arrive.
func (b *mailbox) expect(request *message) (replies <-chan message, forget func()) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.lastID++
	id, c := b.lastID, make(chan message, 1)
	request.ID, b.awaited[id] = id, c
	return c, func() {
		b.lock.Lock()
		defer b.lock.Unlock()
		delete(b.awaited, id)
	}
}

func (s *session) send(to clientv3.LeaseID, msg message) {
	s.mailbox.lock.Lock()
	defer s.mailbox.lock.Unlock()
	if s.mailbox.outboxes[to] == nil {
		s.mailbox.outboxes[to] = &outbox{}
	}
	box := s.mailbox.outboxes[to]
	box.messages = append(box.messages, msg)
	if !box.isSending {
		box.isSending = true
		go s.flush(to, box)
	}
}

func (s *session) flush(to clientv3.LeaseID, box *outbox) {
	for {
		time.Sleep(gatherTime)
		s.mailbox.lock.Lock()
		messages := box.messages
		box.messages, box.isSending = nil, len(messages) > 0
		s.mailbox.lock.Unlock()
		if len(messages) == 0 {
			return
		}
		var packed bytes.Buffer
		packer, _ := flate.NewWriter(&packed, flate.BestSpeed) // The level is valid, and a buffer takes every write.
		_ = json.NewEncoder(packer).Encode(messages)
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

// deliver retries for as long as both sessions last. The receiver drops a duplicate frame by its serial number.
func (s *session) deliver(to clientv3.LeaseID, frame []byte) {
	for {
		err := s.put(s.lifetime, s.keys.inbox(to)+strconv.FormatInt(int64(s.lease), 16), string(frame), clientv3.WithLease(to))
		if err == nil || errors.Is(err, rpctypes.ErrLeaseNotFound) || !s.pause(s.lifetime) {
			return
		}
	}
}

func (s *session) receive(key, frame []byte) {
	number, err := strconv.ParseInt(path.Base(string(key)), 16, 64)
	from := clientv3.LeaseID(number)
	if err != nil || len(frame) < frameHeaderBytes {
		return
	}
	box, serial := s.mailbox.inboxes[from], binary.BigEndian.Uint64(frame)
	if serial <= box.serial {
		return
	}
	box.parts = append(box.parts, frame[frameHeaderBytes:]...)
	if hasMore := frame[frameHeaderBytes-1] != 0; hasMore {
		s.mailbox.inboxes[from] = inbox{serial, box.parts}
		return
	}
	s.mailbox.inboxes[from] = inbox{serial: serial}
	var messages []message
	if err := json.NewDecoder(flate.NewReader(bytes.NewReader(box.parts))).Decode(&messages); err != nil {
		s.end() // Whoever waits for these then learns that they are lost.
	}
	s.mailbox.lock.Lock()
	defer s.mailbox.lock.Unlock()
	for _, msg := range messages {
		if msg.Method != "" {
			go func() { s.send(from, s.serve(s.lifetime, msg)) }()
		} else if c := s.mailbox.awaited[msg.ID]; c != nil {
			delete(s.mailbox.awaited, msg.ID)
			c <- msg
		}
	}
}
