package wire

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// rateBudget is the time after which no further link's rate is measured.
	rateBudget = 8 * time.Second
	// retryBudget is the time after which a rate that is off is not measured again.
	retryBudget = 2 * time.Second
	lossProbes  = 20_000 // For all links together.
)

// A Measurement is what a link was found to do.
type Measurement struct {
	Shape
	Dead  bool   // Nothing crossed it.
	Fault string // How it is not as wanted, if so.
}

// Measure probes links, within about a dozen seconds and their round trips. Delay and
// loss are measured on all at once. Rates need the whole machine, and take turns.
func Measure(links []*Prober) []Measurement {
	var echoes sync.WaitGroup
	for _, p := range links {
		echoes.Go(func() { p.echo(min(2000, lossProbes/len(links))) })
	}
	echoes.Wait()
	began := time.Now()
	for _, budget := range []time.Duration{rateBudget, retryBudget, retryBudget} {
		for _, p := range links {
			if p.crossed && (p.got.Rate == 0 || p.rateIsOff()) && time.Since(began) < budget {
				p.train(min(100*time.Millisecond, retryBudget/time.Duration(len(links))))
			}
		}
	}
	found := make([]Measurement, len(links))
	for i, p := range links {
		found[i] = Measurement{p.got, !p.crossed, p.fault()}
	}
	return found
}

// rateIsOff allows for jitter, which moves the end of a burst.
func (p *Prober) rateIsOff() bool {
	allowed := 0.1 + float64(p.Want.Jitter)/float64(p.Want.queue())
	return p.Want.Rate > 0 && math.Abs(p.got.Rate/p.Want.Rate-1) > allowed
}

// lossIsOff allows four standard deviations, and a probe or two.
func (p *Prober) lossIsOff() bool {
	returning := func(s Shape) float64 { return (1 - s.Loss) * (1 - s.Loss) }
	probes, want := float64(p.lossProbes), returning(p.Want)
	return probes*math.Abs(returning(p.got)-want) > 4*math.Sqrt(probes*want*(1-want))+2
}

func (p *Prober) fault() string {
	var faults []string
	switch bits := func(rate float64) string { return humanize.SIWithDigits(rate, 1, "bit/s") }; {
	case !p.rateIsOff():
	case p.got.Rate == 0:
		faults = append(faults, "has a rate that could not be measured")
	default:
		faults = append(faults, fmt.Sprintf("carries %s, not %s", bits(p.got.Rate), bits(p.Want.Rate)))
	}
	if (p.got.Delay - p.Want.Delay).Abs() > 500*time.Microsecond+p.Want.Delay/20+p.Want.Jitter {
		faults = append(faults, fmt.Sprintf("delays by %v, not %v", p.got.Delay.Round(10*time.Microsecond), p.Want.Delay))
	}
	if p.lossIsOff() {
		faults = append(faults, fmt.Sprintf("loses %.2f%%, not %.2f%%", 100*p.got.Loss, 100*p.Want.Loss))
	}
	return strings.Join(faults, " and ")
}
