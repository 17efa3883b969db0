package operate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/identity"
	"github.com/vipeer-cdn/vipeer/internal/version"
)

// messageFormat is the version of questions, answers and reports. A new field or question
// needs no new one. In every version, the question for a report and the fields of a
// signature stay as they are, so that any two nodes can tell how they differ.
const messageFormat = 1

// Versions are those of a program, and of what it speaks and reads.
type Versions struct {
	Program   string `json:"program"`
	Protocol  string `json:"protocol"`
	Messages  int    `json:"messages"`
	FleetFile int    `json:"fleet_file"`
	Store     int    `json:"store"`
	Keys      int    `json:"keys"`
}

// OwnVersions returns those of this program.
func OwnVersions() Versions {
	return Versions{version.Number(), ccn.Protocol, messageFormat, fleet.FormatVersion, contentstore.FormatVersion, identity.Format}
}

// A signature is the part of a Report that every version can read.
type signature struct {
	Node     string    `json:"node"`
	Started  time.Time `json:"started"`
	Versions Versions  `json:"versions"`
}

// conflicts says what keeps a node of these versions from working with another.
// Stores and key folders are each node's own, and may differ.
func (v Versions) conflicts(other Versions, otherNode string) (all []string) {
	differ := func(what string, own, others any, fix string) {
		if own != others {
			all = append(all, fmt.Sprintf("its %s is %v, and that of %s is %v: %s", what, own, otherNode, others, fix))
		}
	}
	const same = "run the same version of vipeer on both"
	differ("protocol", v.Protocol, other.Protocol, same+", or no link joins them")
	differ("format of control messages", v.Messages, other.Messages, same+", or no order passes between them")
	differ("format of the fleet file", v.FleetFile, other.FleetFile, same+", or they cannot share one")
	return all
}

// readReport takes only the signature from a report of another format.
func readReport(text []byte) (r Report, err error) {
	if err = json.Unmarshal(text, &r.signature); err == nil && r.Versions.Messages == messageFormat {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

// foreign reports whether only the signature of a report could be read.
func (r *Report) foreign() bool { return r.Versions.Messages != messageFormat }

// readQuestion refuses one of another format, unless it asks for a report.
func readQuestion(text []byte) (q question, _ error) {
	var head struct {
		Format int  `json:"format"`
		Report bool `json:"report"`
	}
	if err := json.Unmarshal(text, &head); err != nil || head.Report {
		return question{Report: head.Report}, err
	} else if err := version.Check("the control message", head.Format, messageFormat); err != nil {
		return q, badRequest{err}
	}
	err := json.Unmarshal(text, &q)
	return q, err
}

func (q question) encode() []byte {
	q.Format = messageFormat
	return encode(q)
}

// readAnswer keeps what every version has in common from an answer of another format.
func readAnswer(text []byte) (r answer, _ error) {
	var head struct {
		Format int        `json:"format"`
		Node   string     `json:"node"`
		Error  string     `json:"error"`
		Report *signature `json:"report"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return r, err
	} else if head.Format == messageFormat {
		err := json.Unmarshal(text, &r)
		return r, err
	}
	if r = (answer{Node: head.Node, Error: head.Error, Refused: true}); head.Report != nil {
		r.Report = &Report{signature: *head.Report}
	} else if r.Error == "" {
		r.Error = version.Check("its answer", head.Format, messageFormat).Error()
	}
	return r, nil
}

// loadJSON reads a file of the node's own, if it is there and has the format that found
// returns. It reports whether into can be used.
func (a *Agent) loadJSON(file string, into any, found func() int, reads int) bool {
	path := filepath.Join(a.Dir, file)
	text, err := os.ReadFile(path)
	if err == nil {
		// Fields of another type are skipped, so the format is read even then.
		if err = json.Unmarshal(text, into); found() != 0 && found() != reads {
			return a.checkFormat(path, found(), reads) == nil
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.Log.Warn("a file cannot be read; the control plane has what it held", "file", file, "error", err)
	}
	return err == nil
}

// checkFormat is version.Check for what the node goes on without. Reports remark on
// it until the node restarts, or meets the same thing in its own format.
func (a *Agent) checkFormat(what string, found, reads int) error {
	err := version.Check(what, found, reads)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		delete(a.unread, what)
	} else if a.unread[what] != err.Error() {
		a.unread[what] = err.Error()
		a.Log.Warn("something of another version is ignored", "error", err)
	}
	return err
}

func (a *Agent) unreadRemarks() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Values(a.unread))
}
