package wire

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestAnOverloadedLinkKeepsItsRateOrderAndQueue(t *testing.T) {
	s := &schedule{Rate: 10e6, Delay: 20 * time.Millisecond, Jitter: 5 * time.Millisecond, random: rand.New(rand.NewPCG(1, 1))}
	var last time.Duration
	var frames float64
	for now := time.Duration(0); now < 10*time.Second; now += 100 * time.Microsecond {
		arrives, ok := s.admit(now, frameSize)
		if !ok {
			continue
		}
		if took := arrives - now; arrives < last || took < 15*time.Millisecond || took > 67*time.Millisecond {
			t.Fatalf("a frame sent at %v arrives at %v, and the one before it at %v", now, arrives, last)
		}
		last, frames = arrives, frames+1
	}
	if rate := frames * frameSize * 8 / last.Seconds(); math.Abs(rate/10e6-1) > 0.01 {
		t.Errorf("it carried %v bit/s", rate)
	}
}

func TestALossyLinkLosesItsShare(t *testing.T) {
	s, lost := &schedule{Loss: 0.01, random: rand.New(rand.NewPCG(1, 1))}, 0
	for range 100_000 {
		if _, ok := s.admit(0, frameSize); !ok {
			lost++
		}
	}
	if lost < 900 || lost > 1100 {
		t.Errorf("it lost %d of 100,000", lost)
	}
}

func TestALinkThatIgnoresItsShapeIsAtFault(t *testing.T) {
	p := Prober{Want: Shape{Rate: 100e6, Delay: 20 * time.Millisecond, Loss: 0.01}, lossProbes: 2000}
	if p.got = (Shape{Rate: 97e6, Delay: 20100 * time.Microsecond, Loss: 0.013}); p.fault() != "" {
		t.Errorf("a good link %s", p.fault())
	}
	p.got = Shape{Rate: 3e9}
	for _, want := range []string{"carries 3 Gbit/s, not 100 Mbit/s", "delays by 0s, not 20ms", "loses 0.00%, not 1.00%"} {
		if !strings.Contains(p.fault(), want) {
			t.Errorf("a bare link %s", p.fault())
		}
	}
}
