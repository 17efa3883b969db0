package operate

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/vipeer-cdn/vipeer/internal/control"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/node/edge"
)

const (
	// mostWaitingViews limits those that wait for the control plane. More are dropped.
	mostWaitingViews = 1 << 14
	// A record holds viewsAtOnce, with names of up to longestViewed, which fits a message.
	viewsAtOnce, longestViewed = 1000, 400
)

func (a *Agent) viewLog() control.Log {
	return control.Log{Name: "views", Records: -1, Bytes: 1 << 30, Age: time.Duration(a.Fleet().Planning.Retention)}
}

// views is those that a node has yet to report.
type views struct {
	seed maphash.Seed
	// seen has a hash of each recent viewer and title, until another takes its place.
	seen    [1 << 15]atomic.Uint32
	dropped atomic.Int64

	mu      sync.Mutex
	waiting []plan.View
}

// NoteView is edge.Config.Views. It never waits.
func (a *Agent) NoteView(v edge.View) {
	now := time.Now().Unix()
	hash := maphash.Comparable(a.views.seed, struct {
		edge.View
		hour int64
	}{v, now / 3600})
	if a.views.seen[hash%uint64(len(a.views.seen))].Swap(uint32(hash>>32)) == uint32(hash>>32) {
		return
	}
	if v.File != "" && !v.Part && len(v.Title) <= longestViewed {
		a.titles.Count(time.Unix(now, 0), v.Service, v.Title)
	}
	if !v.ForPlans {
		return
	}
	view := plan.View{
		Time: now, Viewer: a.viewerKey(v.Viewer.String() + " " + v.Agent), Edge: v.Edge, Title: strings.Clone(v.Service + v.Title), File: strings.Clone(v.File), Part: v.Part,
	}
	a.views.mu.Lock()
	defer a.views.mu.Unlock()
	if len(a.views.waiting) >= mostWaitingViews || !fitsRecord(view) {
		a.views.dropped.Add(1)
	} else {
		a.views.waiting = append(a.views.waiting, view)
	}
}

// fitsRecord also keeps out what JSON would change, or make longer.
func fitsRecord(v plan.View) bool {
	text := v.Edge + v.Title + v.File
	return len(text) <= longestViewed && utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '<' || r == '>' || r == '"' || r == '\\' })
}

// DroppedViews returns how many could not be reported.
func (a *Agent) DroppedViews() int64 { return a.views.dropped.Load() }

func (a *Agent) viewerKey(viewer string) uint64 {
	mac := hmac.New(sha256.New, a.Keys.FleetKey())
	mac.Write([]byte(viewer))
	return binary.BigEndian.Uint64(mac.Sum(nil))
}

func (a *Agent) keepReportingViews() {
	for a.pause(2 * reportPeriod(a.Fleet())) {
		a.reportViews(a.ctx)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	a.reportViews(ctx)
}

func (a *Agent) reportViews(ctx context.Context) {
	a.views.mu.Lock()
	waiting := slices.Clone(a.views.waiting)
	a.views.mu.Unlock()
	if len(waiting) == 0 || a.bus.Err() != nil {
		return
	}
	sent, _ := a.addViews(ctx, waiting) // The rest wait for the next time.
	a.views.mu.Lock()
	defer a.views.mu.Unlock()
	a.views.waiting = slices.Clone(a.views.waiting[sent:])
}

func (a *Agent) addViews(ctx context.Context, all []plan.View) (sent int, _ error) {
	for batch := range slices.Chunk(all, viewsAtOnce) {
		ctx, cancel := context.WithTimeout(ctx, orderTime)
		err := a.shared.Add(ctx, a.viewLog(), encode(plan.Views{Format: plan.Format, Views: batch}))
		if cancel(); err != nil {
			return sent, err
		}
		sent += len(batch)
	}
	return sent, nil
}

// EachBatch goes through the plan.Views that the fleet has reported, as JSON. Some may come twice.
func (a *Agent) EachBatch(ctx context.Context, each func([]byte) error) error {
	return a.bus.Replay(ctx, a.viewLog(), each)
}

// An ImportResult counts the views of a batch.
type ImportResult struct {
	Imported int `json:"imported"`
	Expired  int `json:"expired"` // Older than the retention.
	Future   int `json:"future"`  // More than a day ahead.
}

// Import adds views from an operator's log. Their viewers are hashed again, with the fleet's key.
func (a *Agent) Import(ctx context.Context, batch plan.Views) (*ImportResult, error) {
	if err := a.PlansErr(); err != nil {
		return nil, err
	}
	oldest, all := time.Now().Add(-a.viewLog().Age).Unix(), len(batch.Views)
	for i, v := range batch.Views {
		v.Title, v.File = Escape(v.Title), Escape(v.File)
		if s, _ := a.Fleet().ServiceOf(v.Title); s == nil || !strings.HasSuffix(v.Title, "/") || !fitsRecord(v) {
			return nil, BadRequestf("%.200q is not the folder of a title in any service, as /vod/film/ could be", v.Title)
		}
		v.Viewer = a.viewerKey(strconv.FormatUint(v.Viewer, 16))
		batch.Views[i] = v
	}
	recent := slices.DeleteFunc(batch.Views, func(v plan.View) bool { return v.Time < oldest })
	tomorrow := time.Now().Add(24 * time.Hour).Unix()
	past := slices.DeleteFunc(recent, func(v plan.View) bool { return v.Time > tomorrow })
	sent, err := a.addViews(ctx, past)
	return &ImportResult{sent, all - len(recent), len(recent) - len(past)}, err
}
