package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state/internal/etcdlog"
	"github.com/napctl/napctl/internal/util/collect"
)

// opener opens one more Store on the same state each time that it is called.
type opener func(*testing.T) *Store

func TestSQLiteConforms(t *testing.T) {
	conformance(t, func(t *testing.T) opener {
		dir := t.TempDir()
		return func(t *testing.T) *Store { return open(t, dir) }
	})
}

// conformance is what every kind of store must do. newState makes an empty state.
func conformance(t *testing.T, newState func(*testing.T) opener) {
	for name, test := range map[string]func(*testing.T, opener){
		"everything outlives the store":                 everythingOutlivesTheStore,
		"an amendment is all or nothing":                anAmendmentIsAllOrNothing,
		"a zeroed record is removed":                    aZeroedRecordIsRemoved,
		"the ledger follows other stores":               theLedgerFollowsOtherStores,
		"stores opened together lose no update":         storesOpenedTogetherLoseNoUpdate,
		"edits of a note lose none":                     editsOfANoteLoseNone,
		"an empty note is removed":                      anEmptyNoteIsRemoved,
		"the lock names its holder":                     theLockNamesItsHolder,
		"the journal agrees with a naive one":           theJournalAgreesWithANaiveOne,
		"a poll of the power sees late entries":         aPollOfThePowerSeesLateEntries,
		"a stalled export holds up nobody":              aStalledExportHoldsUpNobody,
		"a writer commits in the middle of a read":      aWriterCommitsInTheMiddleOfARead,
		"a read never mixes two journals":               aReadNeverMixesTwoJournals,
		"an export beyond the limit is imported":        anExportBeyondTheLimitIsImported,
		"chunks are read by tier and time, and pruned":  chunksAreReadByTierAndTimeAndPruned,
		"import refuses a state in use":                 importRefusesAStateInUse,
		"a failed import changes nothing":               aFailedImportChangesNothing,
		"a backup does not revive a used plan":          aBackupDoesNotReviveAUsedPlan,
		"another site keeps only used plans and claims": anotherSiteKeepsOnlyUsedPlansAndClaims,
	} {
		t.Run(name, func(t *testing.T) { test(t, newState(t)) })
	}
}

func everythingOutlivesTheStore(t *testing.T, open opener) {
	first := open(t)
	fresh := snapshotOf(t, first)
	same(t, fresh, Snapshot{&Ledger{Site: fresh.Ledger.Site}, map[string]Record{}})
	if fresh.Ledger.Site == "" {
		t.Error("a new state has no site name")
	}
	want := sample()
	// A name is text, whatever SQL or JSON would make of it.
	const name = `n'"\;--`
	want.Nodes[name], want.Notes[name] = Record{Adopted: true}, "text"
	populate(t, first, want)
	must(t, first.Close())

	s := open(t)
	same(t, exportOf(t, s, ExportOptions{}), want)
	record, err := s.Record(t.Context(), name)
	must(t, err)
	same(t, record, want.Nodes[name])
	for key, want := range map[string]string{name: "text", "unset": ""} {
		got, err := s.Note(t.Context(), key)
		must(t, err)
		same(t, got, want)
	}
}

func anAmendmentIsAllOrNothing(t *testing.T, open opener) {
	s := open(t)
	before := exportOf(t, s, ExportOptions{})
	amend := func(record Record, refusal error) error {
		return s.Amend(t.Context(), func(l *Ledger) ([]Change, error) {
			l.Applied = true
			return []Change{{Node: "n", Edit: func(r *Record) { *r = record }, Entry: &Entry{Time: epoch, Action: "on"}}}, refusal
		})
	}
	refusal := errors.New("no")
	same(t, amend(Record{Adopted: true}, refusal), refusal)
	wantError(t, amend(unstorable, nil), "year")
	same(t, exportOf(t, s, ExportOptions{}), before)

	must(t, amend(Record{Adopted: true}, nil))
	before.Ledger.Applied, before.Nodes["n"], before.Journal = true, Record{Adopted: true}, []Entry{{Time: epoch, Action: "on"}}
	same(t, exportOf(t, s, ExportOptions{}), before)
}

func aZeroedRecordIsRemoved(t *testing.T, open opener) {
	s := open(t)
	forget := func(node string) Change { return Change{Node: node, Edit: func(r *Record) { *r = Record{} }} }
	must(t, s.Commit(t.Context(), adopt("gone"), adopt("kept"), adopt("back")))
	must(t, s.Commit(t.Context(), forget("gone"), forget("never"), forget("back"), adopt("back"), adopt("brief"), forget("brief")))
	same(t, snapshotOf(t, s).Nodes, map[string]Record{"kept": {Adopted: true}, "back": {Adopted: true}})
}

func theLedgerFollowsOtherStores(t *testing.T, open opener) {
	reader, writer := open(t), open(t)
	first := ledgerOf(t, reader)
	must(t, writer.Commit(t.Context(), adopt("n")))
	if ledgerOf(t, reader) != first {
		t.Error("an unchanged ledger was read again")
	}
	must(t, writer.Amend(t.Context(), markApplied))
	if !ledgerOf(t, reader).Applied || first.Applied {
		t.Error("an amendment must show in the next ledger, and not in the last")
	}
	must(t, writer.Import(t.Context(), sample().export(), ImportOptions{Replace: true}))
	same(t, ledgerOf(t, reader).Holds, sample().Ledger.Holds)
}

func storesOpenedTogetherLoseNoUpdate(t *testing.T, open opener) {
	const stores, callers = 6, 5
	var group sync.WaitGroup
	for range stores {
		group.Go(func() {
			s := open(t)
			for range callers {
				group.Go(func() {
					if err := contend(t.Context(), s); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
	group.Wait()
	wantContenders(t, open(t), stores*callers)
}

func theLockNamesItsHolder(t *testing.T, open opener) {
	first, second := open(t), open(t)
	unlock, err := first.Lock(t.Context(), "the first", 0)
	must(t, err)
	for _, patience := range []time.Duration{0, time.Millisecond} {
		_, err := second.Lock(t.Context(), "the second", patience)
		same(t, err, error(&LockedError{Holder: "the first"}))
	}
	must(t, second.Amend(t.Context(), markApplied))

	time.AfterFunc(2*lockPoll, func() { _ = unlock() })
	unlockSecond, err := second.Lock(t.Context(), "the second", time.Minute)
	must(t, err)
	must(t, unlockSecond())
}

func theJournalAgreesWithANaiveOne(t *testing.T, open opener) {
	s, random := open(t), rand.New(rand.NewPCG(1, 2))
	// Few instants, in no order, so that ties and late entries abound.
	hour := func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Hour) }
	var (
		all     []Entry
		changes []Change
	)
	for i := range 200 {
		entry := Entry{Time: hour(random.IntN(20)), Node: fmt.Sprint("n", random.IntN(12)), Detail: fmt.Sprint(i), Power: fleet.Power(random.IntN(3))}
		entry.User, entry.Action, entry.Event = fmt.Sprint("user", i%2), []Action{"on", "off", "hold"}[i%3], []Event{Begun, Done}[random.IntN(2)]
		all, changes = append(all, entry), append(changes, Change{Entry: &entry})
	}
	must(t, s.Commit(t.Context(), changes...))

	bounds := []time.Time{{}, hour(0), hour(1), hour(7), hour(19), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	for i, since := range bounds {
		for _, until := range append([]time.Time{{}}, bounds[i:]...) {
			for _, query := range []JournalQuery{
				{}, {WithPower: true}, {WithPower: true, WithoutText: true}, {Nodes: []string{"n3", "n1", "n3", "none"}}, {User: "user1"},
				{Actions: []Action{"on", "hold"}, WithoutText: true}, {Nodes: []string{"n2", "n4"}, User: "user0", Actions: []Action{"off"}, WithBegun: true},
			} {
				query.Since, query.Until = since, until
				same(t, journalOf(t, s, query), naiveJournal(all, query))
			}
		}
	}
	for _, before := range bounds {
		power := JournalQuery{Since: before, WithPower: true}
		needed := naiveJournal(all, power)
		must(t, s.Prune(t.Context(), before))
		all = slices.DeleteFunc(all, func(e Entry) bool { return e.Time.Before(before) && !slices.Contains(needed, e) })
		same(t, journalOf(t, s, JournalQuery{}), all)
		same(t, journalOf(t, s, power), needed)
	}
}

func aPollOfThePowerSeesLateEntries(t *testing.T, open opener) {
	reader, writer, random := open(t), open(t), rand.New(rand.NewPCG(3, 4))
	for round := range 30 {
		query := JournalQuery{Since: epoch.Add(time.Duration(10+round/4) * time.Hour), WithPower: true}
		entry := Entry{Action: "on", Time: epoch.Add(time.Duration(random.IntN(20)) * time.Hour), Node: fmt.Sprint("n", random.IntN(4)), Detail: fmt.Sprint(round), Power: fleet.On}
		must(t, writer.Commit(t.Context(), Change{Entry: &entry}))
		switch round {
		case 15:
			must(t, writer.Prune(t.Context(), latest))
		case 22:
			must(t, writer.Import(t.Context(), sample().export(), ImportOptions{Replace: true}))
		}
		same(t, journalOf(t, reader, query), naiveJournal(journalOf(t, writer, JournalQuery{}), query))
	}
}

func naiveJournal(all []Entry, query JournalQuery) (picked []Entry) {
	if query.WithPower {
		all = slices.DeleteFunc(slices.Clone(all), func(e Entry) bool { return e.Power == fleet.Unknown })
		slices.SortStableFunc(all, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	}
	among := func(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }
	for i, e := range all {
		isSuperseded := func(next Entry) bool { return next.Node == e.Node && next.Time.Before(query.Since) }
		switch {
		case e.Time.Before(query.Since) && (!query.WithPower || slices.ContainsFunc(all[i+1:], isSuperseded)):
		case !query.Until.IsZero() && !e.Time.Before(query.Until), !among(query.Nodes, e.Node):
		case (query.User != "" && query.User != e.User || !among(collect.Strings(query.Actions), string(e.Action))) && (!query.WithBegun || e.Event != Begun):
		case query.WithoutText:
			picked = append(picked, Entry{Time: e.Time, Node: e.Node, Power: e.Power})
		default:
			picked = append(picked, e)
		}
	}
	return picked
}

// longState has a journal of several pages by any measure, with runs of equal times that cross them.
func longState(entries, nodes int) *wholeState {
	w, random := sample(), rand.New(rand.NewPCG(5, 6))
	w.Ledger.Emergency, w.Ledger.GiveWay, w.Journal = nil, time.Time{}, nil
	for i := range entries {
		w.Journal = append(w.Journal, Entry{
			Time: epoch.Add(time.Duration(random.IntN(4)) * time.Hour), Node: fmt.Sprint("n", random.IntN(nodes)),
			Action: "on", Detail: fmt.Sprint(i), Power: fleet.Power(random.IntN(3)),
		})
	}
	for i := range 3 {
		w.Journal[100*i].Detail = strings.Repeat(`"],\`, pageBytes/6)
	}
	return w
}

func aWriterCommitsInTheMiddleOfARead(t *testing.T, open opener) {
	reader, writer, long := open(t), open(t), longState(pageKeys+pageRows, 3*pageKeys/seekKeys/2)
	must(t, writer.Import(t.Context(), long.export(), ImportOptions{}))
	var everyNode []string
	for _, entry := range long.Journal {
		everyNode = append(everyNode, entry.Node)
	}
	all := long.Journal
	for _, query := range []JournalQuery{{}, {Nodes: everyNode[:pageRows]}, {Since: epoch.Add(time.Hour), WithPower: true}} {
		var got []Entry
		want := naiveJournal(all, query)
		for entry, err := range reader.Entries(t.Context(), query) {
			must(t, err)
			got = append(got, entry)
			if len(got)%(4*pageRows) == 1 {
				late := Entry{Time: epoch.Add(3 * time.Hour), Node: everyNode[0], Action: "off", Power: fleet.Off}
				must(t, errors.Join(writer.Commit(t.Context(), Change{Entry: &late}), reader.Commit(t.Context(), Change{Entry: &late})))
				all = append(all, late, late)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %d nodes and WithPower %v, got %d entries that differ from the %d wanted", len(query.Nodes), query.WithPower, len(got), len(want))
		}
	}
}

func aReadNeverMixesTwoJournals(t *testing.T, open opener) {
	s, first, second := open(t), longState(2*pageRows, 5), longState(2*pageRows, 6)
	must(t, s.Import(t.Context(), first.export(), ImportOptions{}))
	read := 0
	for entry, err := range s.Entries(t.Context(), JournalQuery{}) {
		if errors.Is(err, etcdlog.ErrJournalReplaced) {
			return
		}
		must(t, err)
		same(t, entry, first.Journal[read])
		read++
		if read == 1 {
			must(t, s.Import(t.Context(), second.export(), ImportOptions{Replace: true}))
		}
	}
	same(t, read, len(first.Journal))
}

func anExportBeyondTheLimitIsImported(t *testing.T, open opener) {
	const limit = 2 << 20
	from, to, want := openSQLite(t), open(t), longState(2*pageRows, 5)
	populate(t, from, want)
	text := exportText(t, from, ExportOptions{})
	if len(text) <= limit {
		t.Fatalf("the export has only %d bytes", len(text))
	}
	e, err := readExport(writeBackup(t, string(text)), limit)
	must(t, err)
	must(t, to.Import(t.Context(), e, ImportOptions{}))
	if !bytes.Equal(exportText(t, to, ExportOptions{}), text) {
		t.Error("the state exports differently")
	}
}

func openSQLite(t *testing.T) *Store { return open(t, t.TempDir()) }

func aStalledExportHoldsUpNobody(t *testing.T, open opener) {
	s, want := open(t), sample()
	want.Journal = slices.Repeat(want.Journal, pageRows) // More than a page, and than any buffer.
	populate(t, s, want)
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(s.Export(t.Context(), writer, ExportOptions{})) }()
	var text bytes.Buffer
	_, err := io.CopyN(&text, reader, 1)
	must(t, err)

	for _, writer := range []*Store{s, open(t)} {
		must(t, contend(t.Context(), writer))
	}
	_, err = io.Copy(&text, reader)
	must(t, err)
	same(t, readWhole(t, writeBackup(t, text.String())), want)
}

func importRefusesAStateInUse(t *testing.T, open opener) {
	s, full := open(t), sample().Ledger
	for _, used := range []Snapshot{
		{Ledger: &Ledger{Applied: true}},
		{Ledger: &Ledger{Leases: full.Leases}},
		{Ledger: &Ledger{Holds: full.Holds}},
		{Ledger: &Ledger{Pause: full.Pause}},
		{Ledger: &Ledger{}, Nodes: map[string]Record{"n": {Adopted: true}}},
	} {
		populate(t, s, &wholeState{Snapshot: used})
		before := snapshotOf(t, s)
		if err := s.Import(t.Context(), sample().export(), ImportOptions{}); !errors.Is(err, ErrNotEmpty) {
			t.Errorf("into %+v: %v", used, err)
		}
		same(t, snapshotOf(t, s), before)
	}
	// What a plan or a status leaves behind is no reason to refuse.
	populate(t, s, &wholeState{Snapshot: Snapshot{&Ledger{Observed: epoch}, map[string]Record{"n": {LastSeen: fleet.On}}}})
	must(t, s.Import(t.Context(), sample().export(), ImportOptions{}))
}

func aFailedImportChangesNothing(t *testing.T, open opener) {
	s := open(t)
	populate(t, s, sample())
	late := &wholeState{Snapshot: Snapshot{&Ledger{Site: "other"}, map[string]Record{"a": {Adopted: true}, "z": unstorable}}}
	wantError(t, s.Import(t.Context(), late.export(), ImportOptions{Replace: true}), "year")
	wantError(t, s.Import(t.Context(), new(wholeState).export(), ImportOptions{Replace: true}), "ledger is missing")

	timeless := longState(pageRows, 5)
	timeless.Journal[pageRows-1].Time = time.Time{}
	wantError(t, s.Import(t.Context(), timeless.export(), ImportOptions{Replace: true}), fmt.Sprintf(`journal[%d] has no "time"`, pageRows-1))

	text := sampleText(t)
	path := writeBackup(t, text)
	changed, err := ReadExport(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(text, "too slow", "too fast", 1)), 0o600))
	wantError(t, s.Import(t.Context(), changed, ImportOptions{Replace: true}), "changed while it was being read")
	same(t, exportOf(t, s, ExportOptions{}), sample())
}

func editsOfANoteLoseNone(t *testing.T, open opener) {
	const stores, edits = 3, 10
	var editors sync.WaitGroup
	for range stores {
		s := open(t)
		editors.Go(func() {
			for range edits {
				if err := s.EditNote(t.Context(), "key", func(text string) (string, error) { return text + "x", nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	editors.Wait()
	s := open(t)
	if s.EditNote(t.Context(), "key", func(string) (string, error) { return "", errors.New("refused") }) == nil {
		t.Error("an edit that failed is reported as saved")
	}
	text, err := s.Note(t.Context(), "key")
	must(t, err)
	same(t, len(text), stores*edits)
}

func anEmptyNoteIsRemoved(t *testing.T, open opener) {
	s := open(t)
	for _, key := range []string{"set", "edited", "kept"} {
		must(t, s.SetNote(t.Context(), key, "text"))
	}
	must(t, s.SetNote(t.Context(), "set", ""))
	must(t, s.SetNote(t.Context(), "never", ""))
	must(t, s.EditNote(t.Context(), "edited", func(string) (string, error) { return "", nil }))
	same(t, exportOf(t, s, ExportOptions{}).Notes, map[string]string{"kept": "text"})
}

func aBackupDoesNotReviveAUsedPlan(t *testing.T, open opener) {
	s := open(t)
	populate(t, s, sample())
	backup := exportOf(t, s, ExportOptions{WithoutJournal: true})
	must(t, s.Amend(t.Context(), func(l *Ledger) ([]Change, error) {
		l.UsedPlans, l.LastLease, l.Holds = map[string]time.Time{"later": epoch}, 99, nil
		return []Change{adopt("later")}, nil
	}))
	must(t, s.Import(t.Context(), backup.export(), ImportOptions{Replace: true}))

	want := sample()
	want.Ledger.UsedPlans["later"], want.Ledger.LastLease, want.Ledger.Emergency = epoch, 99, nil
	want.Ledger.GiveWay = time.Time{}
	same(t, exportOf(t, s, ExportOptions{}), want)
	same(t, backup, &wholeState{Snapshot: sample().Snapshot, Notes: sample().Notes})
}

func anotherSiteKeepsOnlyUsedPlansAndClaims(t *testing.T, open opener) {
	s := open(t)
	populate(t, s, sample())
	other := &wholeState{Snapshot: Snapshot{&Ledger{Site: "other"}, map[string]Record{"n": {Adopted: true}}}}
	must(t, s.Import(t.Context(), other.export(), ImportOptions{Replace: true}))
	old := sample().Ledger
	other.Ledger.UsedPlans, other.Ledger.Epoch, other.Ledger.Claims = old.UsedPlans, old.Epoch, old.Claims
	same(t, exportOf(t, s, ExportOptions{}), &wholeState{other.Snapshot, map[string]string{}, []Entry{}, nil})
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		t.Fatalf("got  %s\nwant %s", gotText, wantText)
	}
}

func chunksAreReadByTierAndTimeAndPruned(t *testing.T, open opener) {
	s, hour := open(t), func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Hour) }
	// The large chunk is more than a page of SQLite's, and more than a request of etcd's.
	large := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	chunks := []Chunk{{Recent, hour(2), []byte("c")}, {Recent, hour(0), large}, {Daily, hour(0), []byte("d")}, {Recent, hour(1), []byte("b")}}
	for _, chunk := range chunks {
		must(t, s.AddChunk(t.Context(), chunk))
	}
	want := func(tier Tier, since, until time.Time, indexes ...int) {
		t.Helper()
		var found []int
		for chunk, err := range open(t).Chunks(t.Context(), tier, since, until) {
			must(t, err)
			found = append(found, slices.IndexFunc(chunks, func(c Chunk) bool { return reflect.DeepEqual(c, chunk) }))
		}
		same(t, found, indexes)
	}
	want(Recent, time.Time{}, time.Time{}, 0, 1, 3)
	want(Recent, hour(1), hour(2), 3)
	must(t, s.PruneChunks(t.Context(), Recent, hour(1)))
	want(Recent, time.Time{}, time.Time{}, 0, 3)

	// An export with no history leaves the chunks of its own site in place, and one with a history replaces them.
	backup := exportOf(t, s, ExportOptions{})
	must(t, s.AddChunk(t.Context(), chunks[1]))
	must(t, s.Import(t.Context(), exportOf(t, s, ExportOptions{WithoutJournal: true}).export(), ImportOptions{}))
	want(Recent, time.Time{}, time.Time{}, 0, 3, 1)
	must(t, s.Import(t.Context(), backup.export(), ImportOptions{}))
	want(Recent, time.Time{}, time.Time{}, 0, 3)
	want(Daily, time.Time{}, time.Time{}, 2)
}
