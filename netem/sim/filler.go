package sim

import (
	"time"

	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/netem/workload"
	"github.com/vipeer-cdn/vipeer/replication"
)

// newsTime is how long it takes here for nodes to hear that one has a title, in seconds.
const newsTime = 60

// A filler fetches a host's titles in one window, an object at a time.
type filler struct {
	*network
	host          *host
	titles, later []*plan.Title
	opens, closes time.Time
	pace          float64 // In bytes a second.
}

func (f *filler) begin() {
	var lacking int64
	for _, t := range f.titles {
		if !f.holders[copyOf{f.host.Name, t.Folder}] {
			lacking += t.Bytes
		}
	}
	f.pace = f.Fleet.Planning.Pace(lacking, f.opens)
	f.nextTitle()
}

func (f *filler) nextTitle() {
	for ; len(f.titles) > 0 && moment(f.now).Before(f.closes); f.titles = f.titles[1:] {
		t := f.titles[0]
		mode := replication.Filling{
			Self: f.host.Name, Nodes: t.Nodes, Open: f.host.down == 0, Late: moment(f.now).After(f.opens.Add(f.closes.Sub(f.opens) / 2)),
			Reaches: f.host.rules.FIB.Reaches, Holds: func(node string) bool { return f.holders[copyOf{node, t.Folder}] && !f.rehousing },
		}.Mode()
		switch {
		case f.holders[copyOf{f.host.Name, t.Folder}]:
		case mode == replication.FromNowhere:
			f.later = append(f.later, t)
		default:
			f.titles = f.titles[1:]
			f.nextObject(t, f.planning.titles[t.Folder].objects)
			return
		}
	}
	if f.titles, f.later = f.later, nil; len(f.titles) > 0 && moment(f.now+newsTime).Before(f.closes) {
		f.events.push(event{at: f.now + newsTime, do: f.nextTitle})
	}
}

func (f *filler) nextObject(t *plan.Title, left []int32) {
	if len(left) == 0 || !moment(f.now).Before(f.closes) {
		if f.holders[copyOf{f.host.Name, t.Folder}] = len(left) == 0 && f.hasPinned(t); !f.rehousing {
			f.rehousing = true
			f.events.push(event{at: f.now + newsTime, do: f.rehouse})
		}
		f.nextTitle()
		return
	}
	r := f.requests.take()
	*r = request{began: f.now, filled: func(r *request) {
		paid := r.began + float64(r.fetched)/f.pace
		f.events.push(event{at: max(paid, r.whole, f.now), do: func() { f.nextObject(t, left[1:]) }})
	}}
	f.start(r, f.host, &workload.Request{Object: left[0], Bytes: f.Trace.Objects[left[0]].Bytes})
}

func (f *filler) hasPinned(t *plan.Title) bool {
	for _, object := range f.planning.titles[t.Folder].objects {
		for i := range int32(f.piecesOf(f.Trace.Objects[object].Bytes)) {
			if id, stored := f.host.find(&f.pieces[f.firstPiece(object)+i]); !stored || !f.host.policy.Pinned(id) {
				return false
			}
		}
	}
	return true
}
