package predict

import (
	"cmp"
	"slices"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// The paper keeps the users who watched enough titles, and hides the last few of each.
const fewestTitles, hiddenTitles = 10, 5

// A Table has the scores of methods on the paper's protocol, for one period.
type Table struct {
	Days   float64 `json:"days"`
	Users  int     `json:"users"`
	Titles int     `json:"titles"` // In the training part.
	Rows   []Row   `json:"rows"`
}

// A Row is one method with lists of one size.
type Row struct {
	Method    string  `json:"method"`
	Size      int     `json:"size"`
	Threshold float64 `json:"threshold,omitempty"`
	MeanSize  float64 `json:"mean_size"`
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	FScore    float64 `json:"f_score"`
}

// Evaluate runs the paper's protocol on the period of the settings or, without one, on
// each of the paper's that is shorter than the log, and on the whole log. A size of 0
// stands for the paper's sizes.
func Evaluate(log *demand.Log, methods []Method, size int, s Settings) (tables []Table) {
	past := log.Before(s.At)
	if len(past.Views) == 0 {
		return nil
	}
	const day = 24 * 3600
	periods := []int64{int64(s.Period.Seconds())}
	if whole := s.At - past.Views[0].Time; s.Period == 0 {
		periods = []int64{7 * day, 14 * day, 30 * day, 61 * day, 91 * day, 122 * day, 152 * day, 183 * day, 365 * day}
		periods = append(slices.DeleteFunc(periods, func(p int64) bool { return p >= whole }), whole)
	}
	for _, period := range periods {
		known, hidden := hideLast(past.Between(s.At-period, s.At))
		t := newTraining(known)
		table := Table{Days: float64(period) / day, Users: len(hidden) / hiddenTitles, Rows: []Row{}}
		for _, users := range t.matrix().Users {
			table.Titles += min(1, len(users))
		}
		for _, m := range methods {
			if len(hidden) > 0 {
				table.Rows = append(table.Rows, m.score(m.learn(t, m.Scope, s), hidden, m.cutoffs(size))...)
			}
		}
		tables = append(tables, table)
	}
	return tables
}

// hideLast splits the first views of each title by the users who watched enough.
func hideLast(log *demand.Log) (known *demand.Log, hidden []demand.View) {
	known, m := new(*log), NewMatrix(log)
	known.Views = nil
	seen, titles := map[[2]int32]bool{}, make([]int, log.Users)
	for _, v := range log.Views {
		all, pair := len(m.Titles[v.User]), [2]int32{v.User, v.Title}
		if all < fewestTitles || seen[pair] {
			continue
		}
		seen[pair] = true
		if titles[v.User]++; titles[v.User] > all-hiddenTitles {
			hidden = append(hidden, v)
		} else {
			known.Views = append(known.Views, v)
		}
	}
	return known, hidden
}

// cutoffs returns the lists to try, the longest last.
func (m Method) cutoffs(size int) (cutoffs []Cutoff) {
	sizes := []int{500, 1000, 2000, 3000}
	if size > 0 {
		sizes = []int{size}
	} else if m.Scope == ByUser {
		sizes = []int{10, 20, 50, 100}
	}
	if size == 0 && m.Name == "item-cf" {
		for _, threshold := range []float64{2, 1, 0.5} {
			cutoffs = append(cutoffs, Cutoff{PaperCutoff.Fewest, PaperCutoff.Most, threshold})
		}
	}
	for _, size := range sizes {
		cutoffs = append(cutoffs, Cutoff{Most: size})
	}
	return cutoffs
}

func (m Method) score(lists Lists, hidden []demand.View, cutoffs []Cutoff) (rows []Row) {
	for i, o := range m.Scope.try(lists, hidden, cutoffs) {
		listed := float64(o.listed) / hiddenTitles // Each user has that many views.
		precision, recall := float64(o.hits)/cmp.Or(listed, 1), float64(o.hits)/float64(len(hidden))
		rows = append(rows, Row{
			Method: m.Name, Size: cutoffs[i].Most, Threshold: cutoffs[i].Threshold, MeanSize: float64(o.listed) / float64(len(hidden)),
			Precision: precision, Recall: recall, FScore: 2 * precision * recall / cmp.Or(precision+recall, 1),
		})
	}
	return rows
}

// An outcome counts the views that were on their lists, and sums the lengths of the lists of all views.
type outcome struct{ hits, listed int }

func (s Scope) try(lists Lists, views []demand.View, cutoffs []Cutoff) []outcome {
	outcomes := make([]outcome, len(cutoffs))
	for whom, views := range s.group(views) { // Only whole numbers are summed, so the order does not matter.
		var list []Scored
		for i, cutoff := range slices.Backward(cutoffs) {
			if s != ByUser || list == nil { // A user's shorter list is the start of a longer one. A mix's is not.
				list = lists(whom, cutoff.Most)
			}
			listed := setOf(cutoff.apply(list))
			outcomes[i].listed += len(listed) * len(views)
			for _, v := range views {
				if listed[v.Title] {
					outcomes[i].hits++
				}
			}
		}
	}
	return outcomes
}
