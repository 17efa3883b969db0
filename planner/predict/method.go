package predict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/demand"
)

// A Scope says who shares a list.
type Scope int

// The scopes.
const (
	National Scope = iota
	ByRegion
	ByUser
)

// A Method is a way to list titles.
type Method struct {
	Name  string
	Scope Scope // The one in which it is evaluated.

	fitted    bool // It chooses its own memory, and has no period.
	mix       mix
	recommend func(*Matrix) Recommender // Without one, views are counted.
}

// Methods has ViPeeR's own first, and then the paper's.
var Methods = []Method{
	{Name: "forecast", fitted: true},
	{Name: "forecast-by-region", Scope: ByRegion, fitted: true},
	{Name: "popularity"},
	{Name: "popularity-by-region", Scope: ByRegion},
	{Name: "cf-popularity", recommend: ItemBased},
	{Name: "cf-popularity-by-region", Scope: ByRegion, recommend: ItemBased},
	{Name: "common", mix: common},
	{Name: "mix1", mix: mixInTurn},
	{Name: "mix2", mix: mixBySum},
	{Name: "mix3", mix: mixByShare},
	{Name: "item-cf", Scope: ByUser, recommend: ItemBased},
	{Name: "user-cf", Scope: ByUser, recommend: UserBased},
	{Name: "svd", Scope: ByUser, recommend: SVD},
}

// MethodNames lists the names of the Methods.
func MethodNames() string {
	var names []string
	for _, m := range Methods {
		names = append(names, m.Name)
	}
	return strings.Join(names, ", ")
}

// MethodNamed returns one of the Methods.
func MethodNamed(name string) (Method, error) {
	if i := slices.IndexFunc(Methods, func(m Method) bool { return m.Name == name }); i >= 0 {
		return Methods[i], nil
	}
	return Method{}, fmt.Errorf("no method is named %.40q; take one of %s", name, MethodNames())
}

// Week is the period in which the paper's popularity did best.
const Week = 7 * 24 * time.Hour

// PaperShare is the share at which the paper's third mix did best.
const PaperShare = 0.6

// Settings are what a method needs besides a log.
type Settings struct {
	At      int64         // Only earlier views count.
	Horizon time.Duration // Of the forecast. If 0, it follows from the log.
	// Period is how far back the paper's methods look. If 0, it is a Week, or the whole
	// log for those that are ByUser.
	Period time.Duration
	Share  float64 // Of the third mix, from 0 to 1: what it takes from simple popularity.
}

// Lists returns the best k titles for a region or a user, as its scope has it. It serves
// one goroutine.
type Lists func(whom int32, k int) []Scored

// Lists learns from the views before a time. A method that is ByUser gives wider scopes
// the titles that it recommends to the most users. No other can serve a user.
func (m Method) Lists(log *demand.Log, scope Scope, s Settings) (Lists, error) {
	if scope == ByUser && m.Scope != ByUser {
		return nil, fmt.Errorf("%s gives all users the same titles; for one user, take item-cf, user-cf or svd", m.Name)
	}
	past := log.Before(s.At)
	if !m.fitted && (s.Period > 0 || m.Scope != ByUser) {
		past = log.Between(s.At-int64(cmp.Or(s.Period, Week).Seconds()), s.At)
	}
	return m.learn(newTraining(past), scope, s), nil
}

// A training is views to learn from, and what several methods make of them.
type training struct {
	log    *demand.Log
	matrix func() *Matrix
	votes  func() []demand.View // The item-based recommendations.
}

// votesOfAUser is how many recommendations each user adds to CF popularity.
var votesOfAUser = Cutoff{Most: 10}

func newTraining(log *demand.Log) *training {
	t := &training{log: log, matrix: sync.OnceValue(func() *Matrix { return NewMatrix(log) })}
	t.votes = sync.OnceValue(func() []demand.View { return RecommendToAll(t.matrix(), ItemBased(t.matrix()), votesOfAUser) })
	return t
}

func (m Method) learn(t *training, scope Scope, s Settings) Lists {
	switch horizon := cmp.Or(s.Horizon, Horizon(t.log, s.At)); {
	case m.fitted && scope == ByRegion:
		split := Regional(t.log, s.At, horizon)
		return func(region int32, k int) []Scored { return Top(split.In(region), k) }
	case m.fitted:
		forecast := Forecast(t.log, s.At, horizon)
		return func(_ int32, k int) []Scored { return forecast.Top(k) }
	case m.mix != nil:
		simple, cf := t.mostOften(t.log.Views, scope), t.mostOften(t.votes(), scope)
		return func(whom int32, k int) []Scored { return m.mix(simple(whom, k), cf(whom, k), k, s.Share) }
	case m.recommend == nil:
		return t.mostOften(t.log.Views, scope)
	case scope == ByUser:
		return Lists(m.recommend(t.matrix()))
	case m.Scope == ByUser:
		return t.mostOften(RecommendToAll(t.matrix(), m.recommend(t.matrix()), votesOfAUser), scope)
	}
	return t.mostOften(t.votes(), scope)
}

// mostOften is popularity, among views or among recommendations.
func (t *training) mostOften(views []demand.View, scope Scope) Lists {
	byWhom := scope.group(views)
	return func(whom int32, k int) []Scored {
		if scope == National {
			whom = 0
		}
		counts := make([]float64, len(t.log.Titles))
		for _, v := range byWhom[whom] {
			counts[v.Title]++
		}
		return Top(counts, k)
	}
}

// group returns the views of all who share a list.
func (s Scope) group(views []demand.View) map[int32][]demand.View {
	if s == National {
		return map[int32][]demand.View{0: views}
	}
	groups := map[int32][]demand.View{}
	for _, v := range views {
		whom := v.Region
		if s == ByUser {
			whom = v.User
		}
		groups[whom] = append(groups[whom], v)
	}
	return groups
}
