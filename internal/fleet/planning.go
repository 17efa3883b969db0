package fleet

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // Containers often have no zones.

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
)

// Planning says how plans are made and carried out.
type Planning struct {
	// Every is the time between the plans that the planner makes and applies by itself.
	Every  Duration `json:"every,omitempty" yaml:"every,omitempty"`
	Window Window   `json:"window,omitzero" yaml:"window,omitempty"`
	Rate   Rate     `json:"rate,omitempty" yaml:"rate,omitempty"` // Of each node's fills; see Pace.
	// FillPrice is what a byte costs in the window, as a share of its cost to a viewer.
	FillPrice Share `json:"fill_price,omitempty" yaml:"fill_price,omitempty"`
	// Renditions is how many of a title's best are planned, of those up to MaxBitrate.
	Renditions int      `json:"renditions,omitempty" yaml:"renditions,omitempty"`
	MaxBitrate Rate     `json:"max_bitrate,omitempty" yaml:"max_bitrate,omitempty"`
	Retention  Duration `json:"retention,omitempty" yaml:"retention,omitempty"` // Of views.
}

const day = 24 * time.Hour

func (c *checker) checkPlanning() {
	p := &c.Planning
	if !c.given("planning.window") {
		_ = p.Window.UnmarshalText([]byte("02:00-06:00"))
	}
	if !c.given("planning.fill_price") {
		p.FillPrice = 0.25
	}
	p.Retention = cmp.Or(p.Retention, Duration(90*day))
	switch {
	case c.given("planning.every") && time.Duration(p.Every) < time.Second:
		c.fault("planning.every", "every is the time between plans, as in 24h; leave it out to plan only by command")
	case c.given("planning.renditions") && p.Renditions < 1:
		c.fault("planning.renditions", "renditions is how many of each title are planned; leave it out for all")
	case time.Duration(p.Retention) < time.Second:
		c.fault("planning.retention", "retention is how long views are kept, as in 90d")
	case p.Every > 0 && !c.Plans():
		c.fault("planning.every", "plans need a control plane and a planner; add \"control: HOST:4222\", and give a node the role planner")
	}
	for i, s := range c.Services {
		for j, pattern := range s.Title {
			at := fmt.Sprintf("services[%d].title[%d]", i, j)
			below, under := strings.CutPrefix(strings.TrimSuffix(pattern, "/")+"/", s.Path)
			if _, err := path.Match(below, ""); err != nil || !under || below == "" {
				c.fault(at, "%q is no pattern for the folders of titles; write one below the service's path, as in \"%s*/\"", pattern, s.Path)
			}
			s.Title[j] = s.Path + below
		}
	}
}

// Pace returns the bytes a second at which a node fills, if it lacks so many now. Without
// a Rate they are spread over the window, lest the fill make a peak of its own.
func (p Planning) Pace(lacking int64, now time.Time) float64 {
	const fastest, share = 1e9 / 8, 2.0 / 3
	opens, closes := p.Window.Around(now)
	if p.Rate > 0 {
		return float64(p.Rate) / 8
	} else if opens.After(now) || p.Window.length == day {
		return fastest
	}
	return min(fastest, max(1, float64(lacking))/(share*closes.Sub(now).Seconds()))
}

// Bitrates returns the lowest and the highest that are planned, of a title's, which are sorted.
func (p Planning) Bitrates(rates []int64) [2]int64 {
	if len(rates) == 0 {
		return [2]int64{}
	}
	for len(rates) > 1 && p.MaxBitrate > 0 && rates[len(rates)-1] > int64(p.MaxBitrate) {
		rates = rates[:len(rates)-1]
	}
	return [2]int64{rates[max(0, len(rates)-cmp.Or(p.Renditions, len(rates)))], rates[len(rates)-1]}
}

// LastDue returns when the last plan by the schedule was due. They are counted from
// the opening of the window.
func (p Planning) LastDue(now time.Time) time.Time {
	every := time.Duration(p.Every)
	opens, _ := p.Window.Around(now)
	if opens.After(now) {
		opens, _ = p.Window.Around(opens.Add(-day))
	}
	if every < day {
		return opens.Add(now.Sub(opens).Truncate(every))
	}
	return opens.AddDate(0, 0, -int(opens.Unix()/86400%int64(every/day)))
}

// Plans reports whether the fleet gathers views, and can have plans.
func (f *Fleet) Plans() bool { return len(f.Control) > 0 && len(f.With(Planner)) > 0 }

// TitleOf returns the folder of the title that a path below the service belongs to,
// by the first of its patterns that fits. Without patterns, a manifest's folder is a
// title, and nothing is known of other paths.
func (s *Service) TitleOf(rest string) (title string, ok bool) {
	rest, _, _ = strings.Cut(rest, "?")
	for _, pattern := range s.Title {
		pattern = pattern[len(s.Path):]
		title = firstFolders(rest, strings.Count(pattern, "/"))
		if fits, _ := path.Match(pattern, title); fits {
			return title, true
		}
	}
	return rest[:strings.LastIndexByte(rest, '/')+1], httpcache.FormatOf(ccn.Name(rest)) != httpcache.NoManifest
}

// A Window is some hours of every day.
type Window struct {
	from, length time.Duration
	zone         *time.Location
}

// UnmarshalText reads "02:00-06:00", and perhaps a zone after it, or "always".
func (w *Window) UnmarshalText(text []byte) error {
	if *w = (Window{length: day, zone: time.UTC}); strings.EqualFold(string(text), "always") {
		return nil
	}
	fault := fmt.Errorf("%q is no window; write one as in 02:00-06:00, \"23:00-05:00 Europe/Paris\" or always", text)
	parts := hours.FindStringSubmatch(string(text))
	if parts == nil {
		return fault
	}
	from, fromErr := time.Parse("15:04", parts[1])
	until, untilErr := time.Parse("15:04", strings.Replace(parts[2], "24:00", "00:00", 1))
	zone, zoneErr := time.LoadLocation(parts[3])
	if cmp.Or(fromErr, untilErr, zoneErr) != nil || from.Equal(until) && parts[2] != "24:00" {
		return fault
	}
	w.from, w.zone = time.Duration(from.Hour()*60+from.Minute())*time.Minute, zone
	w.length = cmp.Or((until.Sub(from)+day)%day, day)
	return nil
}

var hours = regexp.MustCompile(`^(\d\d?:\d\d)\s*[-–]\s*(\d\d?:\d\d)\s*(\S*)$`)

// MarshalText implements encoding.TextMarshaler.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

func (w Window) String() string {
	if w.length == day && w.from == 0 {
		return "always"
	}
	from := time.Time{}.Add(w.from)
	return from.Format("15:04-") + from.Add(w.length).Format("15:04 ") + w.zone.String()
}

// IsZero reports whether no window is set.
func (w Window) IsZero() bool { return w.zone == nil }

// Around returns when the window that is open at a moment opens and closes, or else the next.
func (w Window) Around(now time.Time) (opens, closes time.Time) {
	year, month, date := now.In(w.zone).Date()
	for date--; !closes.After(now); date++ { // By the clock on the wall, which can jump.
		opens = time.Date(year, month, date, 0, int(w.from.Minutes()), 0, 0, w.zone)
		closes = time.Date(year, month, date, 0, int((w.from + w.length).Minutes()), 0, 0, w.zone)
	}
	return opens, closes
}

// Open reports whether a moment is in the window.
func (w Window) Open(now time.Time) bool {
	opens, _ := w.Around(now)
	return !opens.After(now)
}
