package jobsim

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/vipeer-cdn/vipeer/planner/schedule"
)

func exact(arrival, size, demand float64) fluidJob { return fluidJob{arrival, size, demand, size} }

func wantEnds(t *testing.T, discipline string, jobs []fluidJob, want string) {
	t.Helper()
	ends, err := runFluid(discipline, jobs)
	if got := fmt.Sprintf("%.6g", ends); err != nil || got != want {
		t.Errorf("under %s the jobs end at %s, want %s (error %v)", discipline, got, want, err)
	}
}

// The examples of section 2.2.1 of the ViPeeR paper.
func TestBothWorkedExamples(t *testing.T) {
	first := []fluidJob{exact(0, 30, 1), exact(10, 10, 1), exact(15, 10, 1)}
	wantEnds(t, "fair", first, "[50 37.5 42.5]")
	wantEnds(t, "hfsp", first, "[50 20 30]")
	second := []fluidJob{exact(0, 30, 1), exact(10, 5.5, 0.55), exact(13, 3.5, 0.35)}
	wantEnds(t, "fair", second, "[39 24.5 23.5]")
	wantEnds(t, "hfsp", second, "[39 20 23]")
}

func TestJobsThatOutliveTheirEstimateShareTheServer(t *testing.T) {
	// The first is late from 1 s. The second is from 12 s, and then gets half.
	jobs := []fluidJob{{0, 100, 1, 1}, exact(10, 2, 1)}
	wantEnds(t, "hfsp", jobs, "[102 16]")
	wantEnds(t, "srpt", jobs, "[100 102]")
}

func TestWithExactSizesNoJobEndsLaterThanUnderSharing(t *testing.T) {
	random, jobs, now := stream(1, forWorkload), make([]fluidJob, 2000), 0.0
	for i := range jobs {
		now += random.ExpFloat64()
		jobs[i] = exact(now, 0.12*logNormal(random, 2), 1)
	}
	shared, _ := runFluid("fair", jobs)
	served, _ := runFluid("hfsp", jobs)
	for i := range jobs {
		if served[i] > shared[i]+1e-6 {
			t.Fatalf("job %d ends at %v, and under sharing at %v", i, served[i], shared[i])
		}
	}
}

func TestTooLongAQueueIsRefused(t *testing.T) {
	_, err := runFluid("hfsp", make([]fluidJob, schedule.MostJobs+1))
	wantError(t, err, "lower --load")
}

func TestTheFiguresOfHFSPsAuthorsOnTheFacebookTraces(t *testing.T) {
	data := os.Getenv("VIPEER_TESTDATA")
	if data == "" {
		t.Skip("set VIPEER_TESTDATA to a folder with SWIM's FB-2009-0.tsv and FB-2010.tsv under jobs/")
	}
	for file, want := range map[string]map[string]float64{
		"FB-2009-0.tsv": {"fifo": 11135.4592, "fair": 75.1711, "srpt": 32.4864, "hfsp": 32.8430},
		"FB-2010.tsv":   {"fifo": 1933.9114, "fair": 27.7486, "srpt": 9.7925, "hfsp": 10.3813},
	} {
		trace, err := ReadTrace(filepath.Join(data, "jobs", file), nil)
		if err != nil {
			t.Fatal(err)
		}
		got := means(t, MeanSojourn, Options{Trace: trace, Fluid: true, Schedulers: []string{"all"}})
		for name := range want {
			if math.Abs(got[name]-want[name]) > 0.00005 {
				t.Errorf("%s, %s: the mean sojourn is %.5f, want %v", file, name, got[name], want[name])
			}
		}
		erring := means(t, MeanSojourn, Options{Trace: trace, Fluid: true, SizeError: 0.5, Seeds: fiveSeeds})["hfsp"]
		if erring > got["fair"]/2 || erring <= got["hfsp"] {
			t.Errorf("%s: with size errors the mean sojourn is %.2f, want it above %.2f and within half of %.2f", file, erring, got["hfsp"], got["fair"])
		}
	}
}
