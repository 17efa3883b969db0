package wire

import (
	"encoding/binary"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

// A probe starts with its round, so that a late one is not taken for the next
// round's, and then has the time at which it was sent.
const (
	smallProbe = 1 + 8
	headers    = 14 + 20 + 8 // Ethernet, IP and UDP.
	// slack is what a busy machine may add to a probe's way.
	slack = 400 * time.Millisecond
)

// A Prober measures a link with UDP between its ends.
type Prober struct {
	Want      Shape
	Near, Far net.PacketConn

	got        Shape
	crossed    bool
	lossProbes int
	round      byte
}

// exchange sends frames of a size from Near, one for each gap, and returns when each
// that reached a socket within a time after the last was sent, and when it came.
func (p *Prober) exchange(frames, size int, gap time.Duration, at net.PacketConn, within time.Duration) (sent, came []time.Duration) {
	p.round++
	began := time.Now()
	_ = at.SetReadDeadline(time.Time{})
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		probe := make([]byte, size)
		probe[0] = p.round
		for i := range frames {
			time.Sleep(time.Duration(i)*gap - time.Since(began))
			binary.BigEndian.PutUint64(probe[1:], uint64(time.Since(began)))
			_, _ = p.Near.WriteTo(probe, p.Far.LocalAddr())
		}
		_ = at.SetReadDeadline(time.Now().Add(within))
	})
	for probe := make([]byte, smallProbe); len(came) < frames; {
		if _, _, err := at.ReadFrom(probe); err != nil {
			break
		} else if probe[0] == p.round {
			sent, came = append(sent, time.Duration(binary.BigEndian.Uint64(probe[1:]))), append(came, time.Since(began))
		}
	}
	return sent, came
}

// echo measures delay, jitter and loss, by round trips. It sends at most so many
// probes for the loss.
func (p *Prober) echo(most int) {
	var mirror sync.WaitGroup
	defer mirror.Wait()
	defer func() { _ = p.Far.SetReadDeadline(time.Now()) }()
	mirror.Go(func() {
		for probe := make([]byte, smallProbe); ; {
			_, from, err := p.Far.ReadFrom(probe)
			if err != nil {
				return
			}
			_, _ = p.Far.WriteTo(probe, from)
		}
	})
	// Probes that are close together would hold each other up on a link with jitter.
	const timed = 25
	busy, within := 2*p.Want.sending(smallProbe+headers), 2*(p.Want.Delay+p.Want.Jitter)+slack
	sent, trips := p.exchange(timed, smallProbe, min(max(10*time.Millisecond, 4*p.Want.Jitter, busy), 60*time.Millisecond), p.Near, within)
	for i := range trips {
		trips[i] -= sent[i] + busy
	}
	p.got.Delay, p.got.Jitter = delayOf(trips, p.Want.Jitter > 0)
	returned := len(trips)
	if p.lossProbes = timed; p.Want.Loss > 0 {
		const during = time.Second
		// Netem's queue counts frames, so small ones must come no faster than full ones could.
		more := max(1, min(most, int(during/max(1, 2*p.Want.sending(frameSize)))))
		_, came := p.exchange(more, smallProbe, during/time.Duration(more), p.Near, within)
		p.lossProbes, returned = timed+more, returned+len(came)
	}
	p.crossed, p.got.Loss = returned > 0, 1-math.Sqrt(float64(returned)/float64(p.lossProbes))
}

// delayOf takes round trips. Without jitter, all but the shortest were held up by the machine.
func delayOf(trips []time.Duration, jittery bool) (delay, jitter time.Duration) {
	if len(trips) == 0 {
		return 0, 0
	}
	slices.Sort(trips)
	if !jittery {
		return max(0, trips[0]/2), 0
	}
	// Two even spreads of ±j add up to one whose quartiles are 1.17 j apart.
	return trips[len(trips)/2] / 2, (trips[len(trips)*3/4] - trips[len(trips)/4]) * 100 / 117
}

// train measures the rate by how long the link takes over a burst, which is sized to last about a time.
func (p *Prober) train(length time.Duration) {
	const fewest, most = 8, 2000
	frames := most
	if each := p.Want.sending(frameSize); each > 0 {
		frames = min(max(int(length/each), fewest), most)
	}
	within := p.Want.Delay + p.Want.Jitter + min(p.Want.queue(), p.Want.sending(frames*frameSize), time.Second) + 15*time.Millisecond
	sent, came := p.exchange(frames, frameSize-headers, 0, p.Far, within)
	if len(came) < 2 {
		return
	}
	// Timed from the sender, so that a reader who wakes late cannot make the link look faster.
	rate := float64(8*frameSize*len(came)) / max(time.Microsecond, came[len(came)-1]-sent[0]-p.got.Delay).Seconds()
	p.got.Rate = max(p.got.Rate, rate)
}
