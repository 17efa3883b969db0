package steps

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/predict"
)

const (
	// Detailed is how many titles of a forecast have their own regional shares, unless Top says.
	Detailed = 50_000
	// MostManifests limits those of a title, and those that are usual.
	MostManifests = 8
)

// An Expected is a forecast, and the files with which views have begun, the commonest first.
type Expected struct {
	predict.Outlook
	Views     int // On which it rests.
	Usual     []string
	Manifests map[string][]string // By title.
}

// A forecastLine is the first of a forecast, which has no title, or that of a title.
type forecastLine struct {
	Title     string    `json:"title,omitempty"`
	Views     float64   `json:"views"`
	Regions   []string  `json:"regions,omitempty"`
	Shares    []float64 `json:"shares,omitempty"`
	Manifests []string  `json:"manifests,omitempty"`
}

func forecast(c *Call) error {
	files, overall := map[string]map[string]int{}, map[string]int{}
	c.Reading.Manifests = func(title, file []byte) {
		if files[string(title)] == nil {
			files[string(title)] = map[string]int{}
		}
		files[string(title)][string(file)]++
		overall[string(file)]++
	}
	log, err := c.readLog(c.stdin())
	if err != nil {
		return err
	}
	outlook, lines := &predict.Outlook{}, json.NewEncoder(c.out)
	if len(log.Views) > 0 {
		end, _ := log.End()
		at := cmp.Or(c.Until, end)
		outlook = predict.Look(log, at, cmp.Or(time.Duration(c.Horizon), predict.Horizon(log, at)), cmp.Or(c.Top, Detailed))
	}
	err = lines.Encode(forecastLine{Views: float64(len(log.Views)), Regions: outlook.Regions, Shares: outlook.Shares, Manifests: commonest(overall)})
	for _, t := range outlook.Titles {
		for i, share := range t.Shares {
			t.Shares[i] = rounded(share)
		}
		err = cmp.Or(err, lines.Encode(forecastLine{Title: t.Title, Views: t.Views, Shares: t.Shares, Manifests: commonest(files[t.Title])}))
	}
	return err
}

func commonest(counts map[string]int) []string {
	files := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return files[:min(len(files), MostManifests)]
}

// ReadForecast reads what the step Forecast wrote.
func ReadForecast(r io.Reader) (*Expected, error) {
	e := &Expected{Manifests: map[string][]string{}}
	for lines := json.NewDecoder(r); ; {
		var l forecastLine
		switch err := lines.Decode(&l); {
		case errors.Is(err, io.EOF):
			return e, nil
		case err != nil:
			return nil, err
		case l.Title == "":
			e.Views, e.Regions, e.Shares, e.Usual = int(l.Views), l.Regions, l.Shares, l.Manifests
		default:
			e.Titles, e.Manifests[l.Title] = append(e.Titles, predict.Prospect{Title: l.Title, Views: l.Views, Shares: l.Shares}), l.Manifests
		}
	}
}
