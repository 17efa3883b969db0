package accesslog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t testing.TB, set *Set, path string, size int64) *Log {
	l := must(set.Open(path, size, slog.New(slog.DiscardHandler)))
	t.Cleanup(l.Close)
	return l
}

// write logs the numbers from first up to end, and returns when the file has had them.
func write(t *testing.T, l *Log, first, end int) {
	for i := first; i < end; i++ {
		l.Info("request", "n", i)
	}
	l.flush(t.Context(), false)
}

// numbersIn reads files in turn, and fails the test at a line that is not whole.
func numbersIn(t *testing.T, paths ...string) (numbers []int, size int) {
	t.Helper()
	for _, path := range paths {
		for line := range bytes.Lines(must(os.ReadFile(path))) {
			var l struct{ N int }
			if err := json.Unmarshal(line, &l); err != nil || !bytes.HasSuffix(line, newline) {
				t.Fatalf("%s has the line %q", path, line)
			}
			numbers, size = append(numbers, l.N), size+len(line)
		}
	}
	return numbers, size
}

func wantRun(t *testing.T, numbers []int, first, end int) {
	t.Helper()
	for i, n := range numbers {
		if n != first+i {
			t.Fatalf("line %d is %d, want %d", i, n, first+i)
		}
	}
	if len(numbers) != end-first {
		t.Fatalf("there are %d lines, want %d", len(numbers), end-first)
	}
}

func wantFile(t *testing.T, path string, first, end int) {
	t.Helper()
	numbers, _ := numbersIn(t, path)
	wantRun(t, numbers, first, end)
}

func withParts(path string) (paths []string) {
	for _, p := range must(listParts(path, ownMark)) {
		paths = append(paths, p.path)
	}
	return append(paths, path)
}

func TestALogKeepsItsNewestLinesWithinItsSizeAndRemovesOnlyItsOwnParts(t *testing.T) {
	const size = 64 << 10
	path := filepath.Join(t.TempDir(), "access.log")
	theirs := strings.Repeat("another server's line\n", 100)
	others := []string{".1", ".2.gz", "-20200101", ownMark + "old", ownMark + "20200101T000000.000Z.gz", ownMark + "20200101T000000Z"}
	for _, suffix := range append(others, "") {
		check(os.WriteFile(path+suffix, []byte(theirs), 0o600))
	}
	for round := range 2 { // The second is a restart.
		l := must(new(Set).Open(path, size, slog.Default()))
		write(t, l, round*3000, (round+1)*3000)
		l.Close()
		numbers, taken := numbersIn(t, withParts(path)...)
		wantRun(t, numbers, numbers[0], (round+1)*3000)
		if taken > size || taken < size*3/4 || l.Dropped() > 0 || l.Rotations() < parts {
			t.Errorf("it takes %d bytes after %d rotations, and dropped %d lines", taken, l.Rotations(), l.Dropped())
		}
	}
	kept := must(listParts(path, foreignMark))
	if len(kept) != 1 {
		t.Fatalf("what the file held at first is in %v", kept)
	}
	for _, suffix := range append(others, strings.TrimPrefix(kept[0].path, path)) {
		if text, err := os.ReadFile(path + suffix); !strings.HasPrefix(string(text), theirs) {
			t.Errorf("%s is harmed: %v", suffix, err)
		}
	}
}

func TestALogFollowsItsPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access.log")
	set := new(Set)
	l := open(t, set, path, 1<<20)
	write(t, l, 0, 10)
	check(os.Rename(path, path+".1"))
	write(t, l, 10, 20)
	wantFile(t, path+".1", 0, 10)
	wantFile(t, path, 10, 20)

	check(os.Remove(path))
	write(t, l, 20, 30)
	wantFile(t, path, 20, 30)

	check(os.Truncate(path, 0)) // As copytruncate does.
	write(t, l, 30, 40)
	wantFile(t, path, 30, 40)

	check(os.Rename(path, path+".2"))
	set.Reopen()
	wantFile(t, path, 0, 0)

	check(os.Rename(path, path+".3"))
	check(os.Mkdir(path, 0o700)) // It cannot be opened.
	write(t, l, 40, 50)
	wantFile(t, path+".3", 40, 50)
	check(os.Remove(path + ".3"))
	if write(t, l, 50, 60); l.Dropped() != 10 {
		t.Errorf("%d lines count as dropped, want the 10 that had no file", l.Dropped())
	}
	check(os.Remove(path))
	write(t, l, 60, 70)
	wantFile(t, path, 60, 70)
}

func TestWritersShareAFileThroughItsRotations(t *testing.T) {
	const each = 1500
	dir := t.TempDir()
	path, link := filepath.Join(dir, "access.log"), filepath.Join(dir, "link")
	check(os.Symlink(path, link))
	process, another := new(Set), new(Set)
	logs := []*Log{open(t, process, link, 1<<10), open(t, process, path, 1<<20), open(t, another, path, 1<<20)}
	var all sync.WaitGroup
	for i, l := range logs {
		all.Go(func() {
			for n := i * each; n < (i+1)*each; n += 50 {
				write(t, l, n, n+50)
			}
		})
	}
	all.Wait()
	numbers, _ := numbersIn(t, withParts(path)...)
	slices.Sort(numbers)
	if wantRun(t, numbers, 0, len(logs)*each); logs[0] != logs[1] || len(withParts(path)) < 2 || must(os.Readlink(link)) != path {
		t.Errorf("the files are %v", withParts(path))
	}
}

func TestAFileThatCannotBeRotatedStopsAtItsSize(t *testing.T) {
	const size = 16 << 10
	path := filepath.Join(t.TempDir(), "access.log")
	l, locker := open(t, new(Set), path, size), must(os.Open(path))
	check(syscall.Flock(int(locker.Fd()), syscall.LOCK_EX))
	write(t, l, 0, 1000)
	numbers, taken := numbersIn(t, path)
	if taken > size || taken < size-100 || len(numbers)+int(l.Dropped()) != 1000 {
		t.Errorf("%d lines take %d bytes, and %d were dropped", len(numbers), taken, l.Dropped())
	}
	check(locker.Close())
	write(t, l, 1000, 1010)
	wantFile(t, path, 1000, 1010)
}

func TestAFullDiskCostsWholeLines(t *testing.T) {
	const room = 1 << 20 // The limit is the whole process's, and go test has a file too.
	path := filepath.Join(t.TempDir(), "access.log")
	l := open(t, new(Set), path, 1<<30)
	var before syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: before.Max}))
	write(t, l, 0, 20_000)
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	write(t, l, 20_000, 20_001)
	numbers, _ := numbersIn(t, path)
	if l.Dropped() == 0 || len(numbers)+int(l.Dropped()) != 20_001 || numbers[len(numbers)-1] != 20_000 {
		t.Errorf("%d lines were written, and %d dropped", len(numbers), l.Dropped())
	}
}

func TestALineIsNotAppendedToTheStumpThatACrashLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "access.log")
	check(os.WriteFile(path, []byte(`{"time":"20`), 0o600))
	write(t, open(t, new(Set), path, 1<<20), 0, 1)
	if lines := bytes.Split(must(os.ReadFile(path)), newline); len(lines) != 3 || !json.Valid(lines[1]) {
		t.Errorf("the log is %q", lines)
	}
}

func TestNobodyWaitsForAFileThatHangs(t *testing.T) {
	r, w, err := os.Pipe()
	check(err)
	l := open(t, new(Set), fmt.Sprint("/dev/fd/", w.Fd()), 1<<20)
	for line := []byte(strings.Repeat("x", 1023) + "\n"); l.Dropped() == 0; {
		_, _ = l.Write(line)
	}
	if _, _, err := l.Search(t.Context(), "", Query{}); err == nil || !strings.Contains(err.Error(), "regular file") {
		t.Errorf("a search of a pipe gives %v", err)
	}
	check(r.Close())
	check(w.Close())
}
