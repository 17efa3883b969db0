package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/purge"
	"github.com/vipeer-cdn/vipeer/node/edge"
	"github.com/vipeer-cdn/vipeer/node/forward"
)

// MostPurged limits the paths of one request.
const MostPurged = purge.MostPatterns / 2

var purgeLog = control.Log{Name: "purges", Records: -1, Bytes: 16 << 20}

// A PurgeRequest names paths or URLs. One that ends in "*" is a prefix.
type PurgeRequest struct {
	Paths []string `json:"paths"`
	Stale bool     `json:"stale,omitempty"`
}

// A PurgeResult says that a purge is durable, and where it is in force.
type PurgeResult struct {
	Number uint64    `json:"number"`
	Paths  int       `json:"paths"`
	Nodes  []Outcome `json:"nodes"`
}

// Purge records a purge, and then has every node put it in force.
func (a *Agent) Purge(ctx context.Context, request PurgeRequest) (*PurgeResult, error) {
	patterns, err := a.patterns(request.Paths)
	if err != nil {
		return nil, err
	} else if err := a.ControlErr(); err != nil {
		return nil, fmt.Errorf("nothing was purged: %w", err)
	}
	// A purge that is recorded is also announced, whether or not its caller waits.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), orderTime)
	defer cancel()
	defer context.AfterFunc(a.ctx, cancel)()
	if len(a.Fleet().Control) == 0 { // No log keeps the numbers apart.
		a.numbering.Lock()
		defer a.numbering.Unlock()
	}
	result := &PurgeResult{Paths: len(request.Paths)}
	for part := range slices.Chunk(patterns, ccn.MaxPatterns) {
		var record []byte
		err := a.bus.Append(ctx, purgeLog, func(last []byte) ([]byte, error) {
			before, _ := ccn.ParsePurge(last) // Zero where there is none.
			after := max(before.Number, a.Purges.Known())
			result.Number = purge.NextNumber(after, time.Now())
			record = ccn.AppendPurge(nil, ccn.Purge{Number: result.Number, After: after, Stale: request.Stale, Patterns: part})
			return record, nil
		})
		if err != nil {
			return nil, fmt.Errorf("the purge may not have been recorded; send it again: %w", err)
		}
		// A node that has the last part has them all.
		answers, _ := a.askAll(ctx, question{Purge: record}, answerTime)
		result.Nodes = a.outcomes(answers)
	}
	a.Log.Info("purged", "number", result.Number, "paths", result.Paths, "first", edge.Loggable(request.Paths[0]), "stale", request.Stale)
	return result, nil
}

func (a *Agent) patterns(paths []string) (patterns []ccn.Pattern, _ error) {
	if len(paths) == 0 || len(paths) > MostPurged {
		return nil, BadRequestf("a purge takes from 1 to %d paths, not %d", MostPurged, len(paths))
	}
	namer := newNamer(a.Fleet())
	for _, path := range paths {
		find, pattern := namer.all, purge.Name
		text, isPrefix := strings.CutSuffix(path, "*")
		if isPrefix {
			find, pattern = namer.prefixes, purge.Prefix
		}
		if err := CheckPath(path); err != nil {
			return nil, err
		}
		names, err := find(text)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			patterns = append(patterns, pattern(name))
		}
	}
	return patterns, nil
}

// CheckPath refuses what would purge nothing, because it is probably not what was meant.
func CheckPath(text string) error {
	path, fault := ccn.Name(strings.TrimSuffix(text, "*")).Path(), ""
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(path, part) })
	}
	switch {
	case !strings.HasPrefix(text, "/") && !strings.Contains(text, "://"):
		fault = "is neither a path nor a URL; write one as in /vod/film/1.m4s"
	case has("*"):
		fault = `has a "*", which can only come last, as in /vod/film/*`
	case strings.HasSuffix(text, "/") && path == text:
		fault = `is a folder; add "*" for all that is in it, or "#" for its own URL`
	case has(" /", " #", " http", ",/", ";/", ",http", `"`) || strings.ContainsAny(text[len(text)-1:], ",; "):
		fault = "looks like more than one path; name each apart, or escape the sign, as in %2C"
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		fault = "holds an invisible character, or is not UTF-8"
	default:
		return nil
	}
	return BadRequestf("%+.200q %s", text, fault)
}

// applyPurge returns once a purge is in force here, and will be after a restart.
func (a *Agent) applyPurge(ctx context.Context, record []byte) error {
	p, err := ccn.ParsePurge(record)
	if err == nil && !a.Purges.Add(p) {
		err = a.catchUp(ctx)
	}
	if err != nil {
		return err
	}
	if err := a.savePurges(); err != nil && len(a.Fleet().Control) == 0 { // Otherwise a restart catches up.
		return fmt.Errorf("it is in force, but a restart could undo it: %w", err)
	}
	return nil
}

func (a *Agent) catchUpOnPurges(ctx context.Context) error {
	record, err := a.bus.Last(ctx, purgeLog)
	if last, _ := ccn.ParsePurge(record); err == nil && !a.Purges.Add(last) {
		err = a.bus.Replay(ctx, purgeLog, func(record []byte) error {
			p, err := ccn.ParsePurge(record)
			if err == nil && !a.Purges.Add(p) { // Neighbours may have what the log has lost.
				ctx, cancel := context.WithTimeout(ctx, forward.CatchUpTime/2)
				defer cancel()
				a.Purges.Await(ctx, func() bool { return a.Purges.Known() >= p.After })
				a.Purges.SkipTo(p)
			}
			return err
		})
	}
	if err == nil {
		a.Purges.SetCaughtUp()
	}
	return err
}

func (a *Agent) savePurges() error {
	if a.PurgeLog == nil {
		return nil
	}
	return a.PurgeLog.Save()
}

// keepPurges saves the purges that came by other ways, and lets old ones go.
func (a *Agent) keepPurges() {
	// A rule also ends the responses that began before it, and outlasts their stalls.
	const keep = 2 * time.Minute
	trim := time.NewTicker(keep)
	defer trim.Stop()
	for swept, failing := uint64(0), false; ; {
		changed := a.Purges.Changed()
		err := a.savePurges()
		if err != nil && !failing {
			a.Log.Warn("purges cannot be saved", "error", err)
		}
		failing = err != nil
		select {
		case <-a.ctx.Done():
			return
		case <-changed:
		case <-trim.C:
			if a.Purges.Trim(swept); a.Forwarder != nil {
				swept = a.Forwarder.Store.Swept()
			} else {
				swept = a.Purges.Known()
			}
		}
	}
}
