package purge

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

func TestVerdictsAreThoseOfComparingEveryRule(t *testing.T) {
	names := rapid.StringMatching(`/v/([ab]/?){0,3}(\?[ab])?`)
	rapid.Check(t, func(t *rapid.T) {
		type rule struct {
			text          string
			prefix, stale bool
		}
		table, rules := NewTable(), rapid.SliceOfN(rapid.Custom(func(t *rapid.T) rule {
			return rule{names.Draw(t, "text"), rapid.Bool().Draw(t, "prefix"), rapid.Bool().Draw(t, "stale")}
		}), 0, 8).Draw(t, "rules")
		for i, r := range rules {
			pattern := map[bool]func(ccn.Name) ccn.Pattern{false: Name, true: Prefix}[r.prefix](ccn.Name(r.text))
			table.Add(ccn.Purge{Number: uint64(i + 1), After: uint64(i), Stale: r.stale, Patterns: []ccn.Pattern{pattern}})
		}
		name, clearOf, want := ccn.Name(names.Draw(t, "name")), rapid.IntRange(0, len(rules)).Draw(t, "clear"), Clear
		for _, r := range rules[clearOf:] {
			if r.prefix && strings.HasPrefix(string(name), r.text) || r.text == string(name) || r.text == name.Path() {
				want = max(want, map[bool]Verdict{true: Stale, false: Gone}[r.stale])
			}
		}
		for _, name := range []ccn.Name{name, ccn.Name(name.AppendProbing(nil, ccn.HeadProbe))} {
			if got := table.Judge(name, uint64(clearOf), 0); got != want {
				t.Fatalf("%s: %v, want %v", name, got, want)
			}
		}
	})
}

func TestAPurgeTakesEverySpellingOfItsURL(t *testing.T) {
	table := NewTable()
	table.Add(ccn.Purge{Number: 1, Patterns: []ccn.Pattern{Name("/v/%C3%A8(1)"), Prefix("/v/a/%62")}})
	for name, want := range map[ccn.Name]Verdict{
		"/v/%c3%a8%281%29": Gone, "/v//è(1)?100%": Gone, "/v/a//b.ts": Gone, "/v/%61%2Fb?100%": Gone, "/v/a/b%": Gone, "/v/È(1)": Clear, "/v/a/c": Clear,
	} {
		if got := table.Judge(name, 0, 0); got != want {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func many(number uint64, n int) ccn.Purge {
	p := ccn.Purge{Number: number, After: number - 1}
	for i := range n {
		p.Patterns = append(p.Patterns, Name(ccn.Name(fmt.Sprint("/v/", number, "/", i))))
	}
	return p
}

func TestARuleThatIsLostOrLetGoMatchesAllThatWasNotSweptForIt(t *testing.T) {
	for name, lose := range map[string]func(*Table){
		"missed":  func(table *Table) { table.SkipTo(many(2, 1)) },
		"trimmed": func(table *Table) { table.Add(many(1, 2*keptPatterns)); table.Add(many(2, 1)); table.Trim(1) },
		"crowded out": func(table *Table) {
			table.Add(many(1, MostPatterns/2))
			table.Add(many(2, MostPatterns/2))
		},
	} {
		table := NewTable()
		if table.Add(many(2, 1)) {
			t.Fatal("a rule was taken without the one before it")
		}
		lose(table)
		got := []Verdict{table.Judge("/v/other", 0, 0), table.Judge("/v/other", 0, 1), table.Judge("/v/other", 1, 0), table.Judge("/v/2/0", 1, 1)}
		if want := []Verdict{Gone, Clear, Clear, Gone}; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, want %v", name, got, want)
		}
	}
}

func TestNumbersGrowWhateverTheClockSays(t *testing.T) {
	first := NextNumber(0, time.Now())
	if second := NextNumber(first, time.Unix(0, 0)); second <= first || NextNumber(0, time.Now().Add(time.Second)) <= second {
		t.Errorf("%d is followed by %d", first, second)
	}
}

func TestALogGivesBackWhatWasSavedHoweverItsEndIsTorn(t *testing.T) {
	path, table := filepath.Join(t.TempDir(), "purges"), NewTable()
	log, _ := OpenLog(path, table)
	save := func() []byte {
		if err := log.Save(); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(path)
		return text
	}
	table.Add(many(1, 2*keptPatterns))
	save()
	table.Add(many(2, 1))
	table.Trim(1)
	acknowledged := len(save())
	table.Add(many(3, 2))
	text := save()
	for length := acknowledged; length <= len(text); length++ {
		_ = os.WriteFile(path, text[:length], 0o600)
		read := NewTable()
		reopened, err := OpenLog(path, read)
		if _, floor := read.Since(0); floor != 1 || read.Judge("/v/2/0", 1, 0) != Gone || (read.Known() == 3) != (length == len(text)) ||
			errors.Is(err, ErrDamaged) != (acknowledged < length && length < len(text)) {
			t.Fatalf("%d of %d bytes: knows %d above %d, %v", length, len(text), read.Known(), floor, err)
		}
		read.SkipTo(ccn.Purge{Number: 9, After: read.Known(), Patterns: []ccn.Pattern{Name("/v/x")}})
		if err := reopened.Save(); err != nil {
			t.Fatal(err)
		}
		again := NewTable()
		if _, err := OpenLog(path, again); err != nil || again.Known() != 9 {
			t.Fatalf("after a torn end, a new purge reads as %d, %v", again.Known(), err)
		}
	}
}
