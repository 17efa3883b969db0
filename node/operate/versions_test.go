package operate

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMessagesOfAnotherFormatAreNotActedOnAndNameBothFormats(t *testing.T) {
	if _, err := readQuestion([]byte(`{"format": 2, "purge": 5}`)); err == nil || !strings.Contains(err.Error(), "has format 2") || !strings.Contains(err.Error(), "reads format 1") {
		t.Errorf("a question: %v", err)
	}
	if q, err := readQuestion([]byte(`{"format": 2, "report": true, "reload": true}`)); err != nil || !q.Report || q.Reload {
		t.Errorf("the question for a report: %+v, %v", q, err)
	}
	if r, _ := readAnswer([]byte(`{"format": 2, "node": "nice", "notes": 1}`)); r.Node != "nice" || !strings.Contains(r.Error, "format 2") {
		t.Errorf("an answer: %+v", r)
	}
	const report = `{"node": "nice", "purge": "later", "drains": 9, "versions": {"protocol": "vipeer/2", "messages": 2, "fleet_file": 1}}`
	heard, _ := readReport([]byte(report))
	answered, _ := readAnswer([]byte(`{"format": 2, "report": ` + report + `}`))
	for _, r := range []*Report{&heard, answered.Report} {
		got := strings.Join(r.Versions.conflicts(OwnVersions(), "paris"), "\n")
		if r.Drains != 0 || !strings.Contains(got, "protocol is vipeer/2, and that of paris is vipeer/1") || !strings.Contains(got, "messages is 2, and that of paris is 1") {
			t.Errorf("a report: %+v\n%s", r, got)
		}
	}
}

func TestAStateFileOfAnotherFormatIsIgnoredAndRemarkedOn(t *testing.T) {
	a := &Agent{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler), unread: map[string]string{}}
	_ = os.WriteFile(filepath.Join(a.Dir, drainsFile), []byte(`{"version": 2, "number": {}, "nodes": ["nice"]}`), 0o600)
	a.loadDrains()
	if remarks := strings.Join(a.unreadRemarks(), ""); len(a.DrainedNodes()) > 0 || !strings.Contains(remarks, drainsFile+" has format 2") {
		t.Errorf("drained %v, remarks %q", a.DrainedNodes(), remarks)
	}
}
