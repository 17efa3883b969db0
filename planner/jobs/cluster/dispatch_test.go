package cluster

import (
	"crypto/rand"
	"errors"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/vipeer-cdn/vipeer/planner/jobs"
	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

func TestALargeWorkerGetsAllItsOrdersInMessagesThatNATSCarries(t *testing.T) {
	const reduces = 32
	stage := &jobs.Stage{Inputs: make([][]jobs.Blob, jobs.MostMaps), Reduces: reduces}
	sizes := slices.Repeat([]int64{1 << 20}, reduces)
	for range jobs.MostMaps {
		stage.Done = append(stage.Done, &jobs.Outcome{Name: "1/0/" + rand.Text(), Holder: "worker", Bytes: sizes, Stored: sizes})
	}
	c := &coordinator{jobs: map[int]*record{1: {Current: stage}}, attempts: map[taskRef]*assignment{}, workers: map[string]*member{}}
	c.scheduler, _ = schedule.New("fifo", nil)
	c.fault = errors.New("nothing more is dispatched")
	for i := range reduces {
		c.attempts[taskRef{1, 0, jobs.MostMaps + i}] = &assignment{id: rand.Text(), worker: "worker"}
	}
	for b := (&beat{Name: "worker"}); len(b.Reports) < reduces; {
		o, begun := c.hear(b), len(b.Reports)
		for _, next := range o.Attempts {
			if next.Work != nil {
				b.Reports = append(b.Reports, report{ID: next.ID, Task: next.Task})
			}
		}
		if size := len(encode(answer{Orders: o})); size > server.MAX_PAYLOAD_SIZE || len(b.Reports) == begun || len(o.Attempts) != reduces {
			t.Fatalf("%d bytes name %d attempts, and begin %d", size, len(o.Attempts), len(b.Reports)-begun)
		}
	}
}
