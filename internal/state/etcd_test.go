package state

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/testing/peer"
)

// place is a state in etcd, and a way to its keys.
type place struct {
	etcdconn.Options
	t      testing.TB
	client *clientv3.Client
}

// newPlace has no state yet. Its TTL is ample for a machine under load.
func newPlace(t testing.TB, cluster *peer.Etcd) *place {
	t.Helper()
	p := &place{Options: etcdconn.Options{Endpoints: cluster.Endpoints, Prefix: "/" + rand.Text(), TTL: time.Minute}, t: t}
	var err error
	p.client, err = etcdconn.Dial(t.Context(), ".", p.Options)
	must(t, err)
	t.Cleanup(func() { p.client.Close() })
	return p
}

func (p *place) open() *Store { return openEtcd(p.t, p.Options) }

func openEtcd(t testing.TB, where etcdconn.Options) *Store {
	t.Helper()
	s, err := OpenEtcd(t.Context(), t.TempDir(), where)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func (p *place) key(name string) string { return p.Prefix + "/state/" + name }

func (p *place) do(op clientv3.Op) clientv3.OpResponse {
	p.t.Helper()
	response, err := p.client.Do(p.t.Context(), op)
	must(p.t, err)
	return response
}

func (p *place) keys(prefix string, options ...clientv3.OpOption) map[string][]byte {
	keys := map[string][]byte{}
	for _, kv := range p.do(clientv3.OpGet(p.key(prefix), append(options, clientv3.WithPrefix())...)).Get().Kvs {
		keys[strings.TrimPrefix(string(kv.Key), p.key(""))] = kv.Value
	}
	return keys
}

func (p *place) replaceKeys(keys map[string][]byte) {
	p.do(clientv3.OpDelete(p.key(""), clientv3.WithPrefix()))
	for key, value := range keys {
		p.do(clientv3.OpPut(p.key(key), string(value)))
	}
}

func (p *place) revision() int64 { return p.do(clientv3.OpGet("any")).Get().Header.Revision }

// written counts the bytes of the keys and values that work leaves new.
func (p *place) written(work func()) (size int) {
	before := p.revision()
	work()
	for key, value := range p.keys("", clientv3.WithMinModRev(before+1)) {
		size += len(key) + len(value)
	}
	return size
}

// noise does not compress to less than five eighths.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()
}

func TestEtcdConforms(t *testing.T) {
	cluster := peer.StartEtcd(t, 1)
	conformance(t, func(t *testing.T) opener {
		where := newPlace(t, cluster).Options
		return func(t *testing.T) *Store { return openEtcd(t, where) }
	})
}

func TestEtcd(t *testing.T) {
	cluster := peer.StartEtcd(t, 1)
	for name, test := range map[string]func(*testing.T, *place){
		"a write beyond the limits is whole, and the next is small": aLargeWriteIsWholeAndTheNextSmall,
		"what is kept does not grow with the writes":                whatIsKeptDoesNotGrowWithTheWrites,
		"a slow writer gets its turn":                               aSlowWriterGetsItsTurn,
		"a lost lock ends all writing":                              aLostLockEndsAllWriting,
		"only a question about the past reads it":                   onlyAQuestionAboutThePastReadsIt,
		"a read of the journal outlasts a compaction":               aReadOfTheJournalOutlastsACompaction,
		"an import outlasts a rival writer":                         anImportOutlastsARivalWriter,
		"pruning frees the keys":                                    pruningFreesTheKeys,
		"an open store follows a restored etcd":                     anOpenStoreFollowsARestoredEtcd,
		"damage is refused or reads the same":                       damageIsRefusedOrReadsTheSame,
		"a newer format is refused":                                 aNewerFormatIsRefused,
		"every stored format opens whole":                           everyStoredFormatOpensWhole,
	} {
		t.Run(name, func(t *testing.T) { test(t, newPlace(t, cluster)) })
	}
}

func aLargeWriteIsWholeAndTheNextSmall(t *testing.T, p *place) {
	s, want := p.open(), &wholeState{Snapshot{&Ledger{Site: "big"}, map[string]Record{}}, map[string]string{}, nil, nil}
	for i := range 300 {
		name := fmt.Sprint("n", i)
		want.Nodes[name] = Record{Busy: noise(3000)}
		want.Ledger.Holds = append(want.Ledger.Holds, Hold{Nodes: []string{name}, By: "user1", Reason: noise(3000), Since: epoch})
		want.Journal = append(want.Journal, Entry{Time: epoch, Node: name, Action: "seen", Detail: noise(1000)})
	}
	want.Journal[7].Detail = noise(700 << 10)
	before := p.revision()
	if size := p.written(func() { populate(t, s, want) }); size < 3<<19 {
		t.Fatalf("%d bytes would fit in one request", size)
	}

	// A writer that died just before its last request would have left this.
	dead := &place{p.Options, t, p.client}
	dead.Prefix += "-dead"
	dead.replaceKeys(p.keys("", clientv3.WithRev(p.revision()-1)))
	survivor := dead.open()
	if left := exportOf(t, survivor, ExportOptions{}); p.revision() == before+1 || len(left.Nodes)+len(left.Ledger.Holds)+len(left.Journal) > 0 {
		t.Error("a part of an unfinished write shows")
	}
	must(t, contend(t.Context(), survivor))
	if left := dead.keys("data/", clientv3.WithKeysOnly()); len(left) != 6 {
		t.Errorf("three streams with two commits each have %d pieces", len(left))
	}

	if size := p.written(func() {
		must(t, s.Amend(t.Context(), func(l *Ledger) ([]Change, error) {
			l.Applied, l.Holds = true, append(l.Holds[:100], l.Holds[101:]...)
			return []Change{adopt("new")}, nil
		}))
	}); size > 30<<10 {
		t.Errorf("a small change wrote %d bytes", size)
	}
	before = p.revision()
	must(t, s.Amend(t.Context(), func(*Ledger) ([]Change, error) { return []Change{adopt("new")}, nil }))
	same(t, p.revision(), before)

	want.Ledger.Applied, want.Ledger.Holds = true, append(want.Ledger.Holds[:100], want.Ledger.Holds[101:]...)
	want.Nodes["new"] = Record{Adopted: true}
	got, err := p.open().backend.export(t.Context(), ExportOptions{})
	must(t, err)
	if !reflect.DeepEqual(wholeOf(t, &got), want) {
		t.Error("another store reads something else")
	}
}

func whatIsKeptDoesNotGrowWithTheWrites(t *testing.T, p *place) {
	writer, follower, sleeper := p.open(), p.open(), p.open()
	wantNotes := func(s *Store, want ...string) {
		got, err := s.backend.notes(t.Context(), []string{"first", "last"})
		must(t, err)
		same(t, got, want)
	}
	must(t, writer.SetNote(t.Context(), "first", "kept"))
	wantNotes(sleeper, "kept", "")
	var last string
	for range 60 {
		last = noise(4000)
		must(t, writer.SetNote(t.Context(), "last", last))
		wantNotes(follower, "kept", last)
	}
	_, err := p.client.Compact(t.Context(), p.revision())
	must(t, err)
	wantNotes(sleeper, "kept", last)
	if kept := len(p.keys("data/notes/")); kept > 10 {
		t.Errorf("%d commits are kept", kept)
	}
}

func aSlowWriterGetsItsTurn(t *testing.T, p *place) {
	var (
		quick sync.WaitGroup
		done  = make(chan struct{})
		wrote = make(chan int, 3)
	)
	for range cap(wrote) {
		s := p.open()
		quick.Go(func() {
			for n := 1; ; n++ {
				if err := contend(t.Context(), s); err != nil {
					t.Error(err)
				}
				select {
				case <-done:
					wrote <- n
					return
				default:
				}
			}
		})
	}
	slow, tries := p.open(), 0
	err := slow.Amend(t.Context(), func(l *Ledger) ([]Change, error) {
		// Each rival may have one write under way when the turn is taken.
		tries++
		if tries > 2+cap(wrote) {
			return nil, errors.New("the slow writer is starved")
		}
		time.Sleep(100 * time.Millisecond)
		return markApplied(l)
	})
	close(done)
	quick.Wait()
	must(t, err)
	wantContenders(t, slow, <-wrote+<-wrote+<-wrote)
	same(t, len(p.keys("now/turn/")), 0)
}

func aLostLockEndsAllWriting(t *testing.T, p *place) {
	stale, next, ctx := p.open(), p.open(), t.Context()
	populate(t, stale, sample())
	unlock, err := stale.Lock(ctx, "stale", 0)
	must(t, err)
	lease := clientv3.LeaseID(p.do(clientv3.OpGet(p.key("now/lock"))).Get().Kvs[0].Lease)
	// It runs out at the worst moment: between the reading and the writing.
	late := stale.Commit(ctx, Change{Node: "n", Edit: func(r *Record) {
		_, _ = p.client.Revoke(ctx, lease) // The next Lock fails if this did.
		r.Adopted = true
	}})
	unlockNext, err := next.Lock(ctx, "next", 0)
	must(t, err)
	for i, err := range []error{
		late, stale.Amend(ctx, markApplied), stale.SetNote(ctx, "key", "text"), stale.Import(ctx, sample().export(), ImportOptions{Replace: true}), stale.Prune(ctx, latest),
	} {
		if !errors.Is(err, ErrLockLost) {
			t.Errorf("write %d gave %v", i, err)
		}
	}
	same(t, exportOf(t, stale, ExportOptions{}), sample())

	must(t, unlock())
	must(t, stale.Commit(ctx, adopt("n")))
	_, err = stale.Lock(ctx, "stale", 0)
	same(t, err, error(&LockedError{Holder: "next"}))
	must(t, unlockNext())
	_, err = stale.Lock(ctx, "stale", 0)
	must(t, err)
	must(t, stale.Close())
	same(t, len(p.keys("now/lock")), 0)
}

// The old entries are spoiled, so that whatever reads them fails.
func onlyAQuestionAboutThePastReadsIt(t *testing.T, p *place) {
	ctx, recent := t.Context(), Entry{Time: epoch.AddDate(1, 0, 0), Action: "on"}
	populate(t, p.open(), sample())
	must(t, p.open().Prune(ctx, epoch.Add(time.Hour)))
	s, power := p.open(), JournalQuery{Since: recent.Time, WithPower: true}
	powers := journalOf(t, s, power)
	for key := range p.keys("data/journal/") {
		p.do(clientv3.OpPut(p.key(key), "spoiled"))
	}
	must(t, s.Commit(ctx, Change{Entry: &recent}))
	same(t, journalOf(t, s, power), powers)
	s = p.open()
	must(t, s.Prune(ctx, epoch.Add(time.Hour)))
	same(t, snapshotOf(t, s), sample().Snapshot)
	same(t, journalOf(t, s, JournalQuery{Since: recent.Time}), []Entry{recent})
	_, err := s.Journal(ctx, JournalQuery{})
	wantError(t, err, "damaged")
}

func aReadOfTheJournalOutlastsACompaction(t *testing.T, p *place) {
	s := p.open()
	// More commits than the first page has keys.
	var want []Entry
	for i := range 40 {
		want = append(want, Entry{Time: epoch, Action: "on", Detail: fmt.Sprint(i)})
		must(t, s.Commit(t.Context(), Change{Entry: &want[i]}))
	}
	readAcross := func(write func() error) (got []Entry, _ error) {
		for entry, err := range s.Entries(t.Context(), JournalQuery{}) {
			if err != nil {
				return nil, err
			}
			got = append(got, entry)
			if len(got) == 1 {
				must(t, write())
				_, err := p.client.Compact(t.Context(), p.revision())
				must(t, err)
			}
		}
		return got, nil
	}
	got, err := readAcross(func() error { return contend(t.Context(), s) })
	must(t, err)
	same(t, got, want)
	_, err = readAcross(func() error { return s.Import(t.Context(), sample().export(), ImportOptions{Replace: true}) })
	wantError(t, err, "replaced while it was being read")
}

// The rival's commit deletes the pieces that the import has written ahead.
func anImportOutlastsARivalWriter(t *testing.T, p *place) {
	s, rival, want := p.open(), p.open(), sample()
	for range 300 {
		want.Journal = append(want.Journal, Entry{Time: epoch, Action: "on", Detail: noise(8000)})
	}
	e, passes := want.export(), 0
	e.Journal = func(yield func(Entry, error) bool) {
		sequenceOf(want.Journal)(yield)
		passes++
		if passes == 1 {
			if len(p.keys("data/journal/", clientv3.WithKeysOnly())) == 0 {
				t.Error("no piece was sent while the journal was being read")
			}
			must(t, contend(t.Context(), rival))
		}
	}
	must(t, s.Import(t.Context(), e, ImportOptions{Replace: true}))
	if passes != 2 || !slices.Equal(journalOf(t, rival, JournalQuery{}), want.Journal) {
		t.Errorf("the journal differs, after %d passes", passes)
	}
}

func pruningFreesTheKeys(t *testing.T, p *place) {
	s := p.open()
	var last Entry
	// More than one transaction can remove.
	for i := range 50 {
		last = Entry{Time: epoch.Add(time.Duration(i)), Node: "n", Action: "on", Power: fleet.On}
		must(t, s.Commit(t.Context(), Change{Entry: &last}))
	}
	must(t, s.Prune(t.Context(), latest))
	same(t, journalOf(t, s, JournalQuery{}), []Entry{last})
	same(t, []int{len(p.keys("data/journal/")), len(p.keys("starts/")), len(p.keys("ends/"))}, []int{1, 1, 1})
}

func anOpenStoreFollowsARestoredEtcd(t *testing.T, p *place) {
	s := p.open()
	must(t, s.Commit(t.Context(), adopt("kept")))
	backup := p.keys("")
	must(t, s.Commit(t.Context(), adopt("lost")))
	same(t, len(snapshotOf(t, s).Nodes), 2)

	p.replaceKeys(backup)
	must(t, p.open().Commit(t.Context(), adopt("a")))
	must(t, p.open().Commit(t.Context(), adopt("b")))
	same(t, snapshotOf(t, s).Nodes, map[string]Record{"kept": {Adopted: true}, "a": {Adopted: true}, "b": {Adopted: true}})

	p.replaceKeys(nil)
	wantError(t, s.Commit(t.Context(), adopt("n")), "it was removed")
	exists, err := ExistsInEtcd(t.Context(), p.Options)
	must(t, err)
	same(t, exists, false)
}

// What would be dangerous is a snapshot that opens and has lost a hold.
func damageIsRefusedOrReadsTheSame(t *testing.T, p *place) {
	populate(t, p.open(), sample())
	read := func() (Snapshot, error) {
		s, err := OpenEtcd(t.Context(), t.TempDir(), p.Options)
		if err != nil {
			return Snapshot{}, err
		}
		defer s.Close()
		return s.Snapshot(t.Context())
	}
	refused := 0
	for key, value := range p.keys("") {
		for _, harm := range []clientv3.Op{clientv3.OpDelete(p.key(key)), clientv3.OpPut(p.key(key), string(value[:len(value)-1]))} {
			p.do(harm)
			if snapshot, err := read(); err != nil {
				wantError(t, err, "damaged")
				refused++
			} else if !reflect.DeepEqual(snapshot, sample().Snapshot) {
				t.Errorf("damage to %s goes unnoticed", key)
			}
		}
		p.do(clientv3.OpPut(p.key(key), string(value)))
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func aNewerFormatIsRefused(t *testing.T, p *place) {
	early := p.open()
	wantError(t, early.Amend(t.Context(), func(l *Ledger) ([]Change, error) {
		p.do(clientv3.OpPut(p.key("now/format"), fmt.Sprint(currentFormat+1)))
		return markApplied(l)
	}), useNewer)
	_, err := OpenEtcd(t.Context(), t.TempDir(), p.Options)
	wantError(t, err, useNewer)
}

func everyStoredFormatOpensWhole(t *testing.T, p *place) {
	dir := func(format int) string { return filepath.Join("testdata", fmt.Sprint("etcd", format)) }
	if *writeSample {
		must(t, os.Mkdir(dir(currentFormat), 0o755))
		s := p.open()
		populate(t, s, sample())
		keys, err := json.MarshalIndent(p.keys(""), "", "  ")
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir(currentFormat), "keys.json"), keys, 0o600),
			os.WriteFile(filepath.Join(dir(currentFormat), "export.json"), exportText(t, s, ExportOptions{}), 0o600)))
	}
	for format := 1; format <= currentFormat; format++ {
		var keys map[string][]byte
		text, err := os.ReadFile(filepath.Join(dir(format), "keys.json"))
		must(t, errors.Join(err, json.Unmarshal(text, &keys)))
		p.replaceKeys(keys)
		want := readWhole(t, filepath.Join(dir(format), "export.json"))
		same(t, exportOf(t, p.open(), ExportOptions{}), want)
	}
}

func TestEtcdWithTLSAndALogin(t *testing.T) {
	server := peer.StartSecureEtcd(t)
	file := func(name string) string { return filepath.Join(server.Dir, name) }
	right := etcdconn.Options{
		Endpoints: server.Endpoints, Username: peer.EtcdUser, Password: fleet.NewSecret(peer.EtcdPassword),
		CAFile: file("ca.pem"), CertFile: file("client.pem"), KeyFile: file("client.key"), TTL: time.Minute,
	}
	s := openEtcd(t, right)
	unlock, err := s.Lock(t.Context(), "a run", 0)
	must(t, err)
	must(t, contend(t.Context(), s))
	server.EndSessions()
	must(t, contend(t.Context(), s))
	must(t, unlock())

	named := right
	named.Username, named.CertFile, named.KeyFile = "", file("named.pem"), file("named.key")
	wantContenders(t, openEtcd(t, named), 2)

	var group sync.WaitGroup
	for want, spoil := range map[string]func(*etcdconn.Options){
		"refuses the user":            func(e *etcdconn.Options) { e.Password = fleet.NewSecret("canary") },
		"is not at hand":              func(e *etcdconn.Options) { e.Password = fleet.Secret{} },
		"requires a login":            func(e *etcdconn.Options) { e.Username = "" },
		"readwrite on the prefix /b/": func(e *etcdconn.Options) { e.Prefix = "/b" },
		"unknown authority":           func(e *etcdconn.Options) { e.CAFile, e.TTL = "", 2*time.Second },
		"Check ca_file, cert_file":    func(e *etcdconn.Options) { e.CertFile, e.TTL = "", 2*time.Second },
		"holds no certificate":        func(e *etcdconn.Options) { e.CAFile = file("client.key") },
		"cert_file and key_file: tls": func(e *etcdconn.Options) { e.KeyFile = file("named.key") },
	} {
		group.Go(func() {
			wrong := right
			spoil(&wrong)
			_, err := OpenEtcd(t.Context(), t.TempDir(), wrong)
			wantError(t, err, want)
			if strings.Contains(fmt.Sprint(err, wrong), "canary") {
				t.Errorf("a password shows in %v", err)
			}
		})
	}
	group.Wait()
}
