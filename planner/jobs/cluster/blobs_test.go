package cluster

import (
	"testing"
	"time"

	"github.com/vipeer-cdn/vipeer/planner/jobs"
)

func TestOnlyBlobsThatNoJobCanNeedAreSwept(t *testing.T) {
	named := func(name string) []jobs.Blob { return []jobs.Blob{{Name: name}} }
	c := &coordinator{latest: 5, jobs: map[int]*record{
		3: {Job: Job{State: Done}, Spec: jobs.Spec{Input: append(named("in/OLD"), named("in/SHARED")...)}, Result: named("3/0/RESULT-0")},
		5: {Job: Job{State: Waiting, Stage: 2}, Spec: jobs.Spec{Input: named("in/SHARED")}, Current: &jobs.Stage{Inputs: [][]jobs.Blob{named("5/1/LAST-0")}}},
	}}
	useless := c.useless()
	for piece, want := range map[string]bool{
		"3/0/RESULT-0.1": false, "in/SHARED.0": false, "5/1/LAST-0.0": false, "5/2/COMING-0.0": false, "6/0/NEWER-0.0": false, "in/UNCLAIMED.0": false,
		"3/0/MAPPED-0.0": true, "in/OLD.0": true, "5/1/LOST-0.0": true, "5/0/EARLIER-0.0": true, "2/0/FORGOTTEN-0.0": true,
	} {
		if useless(piece, time.Now()) != want {
			t.Errorf("%s is useless: %v", piece, !want)
		}
	}
	if !useless("in/UNCLAIMED.0", time.Now().Add(-2*unclaimedTime)) || useless("in/SHARED.0", time.Time{}) {
		t.Error("age should condemn only what no job has claimed")
	}
}
