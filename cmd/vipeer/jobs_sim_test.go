package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func jobsSim(args ...string) (string, error) {
	c, out := jobsSimCommand(), new(bytes.Buffer)
	c.SilenceUsage = true
	c.SetArgs(append([]string{}, args...))
	c.SetOut(out)
	c.SetErr(io.Discard)
	err := c.Execute()
	return out.String(), err
}

// The first example of the ViPeeR paper's section 2.2.1, whose sizes a load of 10/3 leaves as they are.
const threeJobs = "j1\t0\t0\t30\t0\t0\nj2\t10\t10\t5\t1\t0\nj3\t15\t5\t0\t0\t10\n"

func writeJobs(t *testing.T, path string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(threeJobs), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestJobsSimPrintsEachSchedulersMeanSojourn(t *testing.T) {
	text, err := jobsSim(writeJobs(t, filepath.Join(t.TempDir(), "jobs.tsv")), "--fluid", "--load", "3.3333333333", "--scheduler", "hfsp,fair", "--json")
	type figures struct {
		MeanSojourn float64 `json:"mean_sojourn"`
		Results     []figures
	}
	var got figures
	if err != nil || json.Unmarshal([]byte(text), &got) != nil || len(got.Results) != 2 {
		t.Fatalf("got %s and the error %v", text, err)
	}
	if math.Abs(got.MeanSojourn-(50+10+15)/3.0) > 1e-6 || math.Abs(got.Results[1].MeanSojourn-(50+27.5+27.5)/3) > 1e-6 {
		t.Errorf("got %+v", got)
	}
}

func TestJobsSimReplacesOnlyItsOwnReport(t *testing.T) {
	dir := t.TempDir()
	trace := writeJobs(t, filepath.Join(dir, "jobs.tsv"))
	for range 2 {
		if text, err := jobsSim(trace, "--scheduler", "hfsp,fifo", "--seeds", "2", "--out", dir); err != nil || !strings.Contains(text, "3 jobs of jobs.tsv") {
			t.Fatalf("got %s and the error %v", text, err)
		}
	}
	for name, words := range map[string]string{
		"index.html": "plots/sojourn-ratio.pdf", "plots/sojourn.svg": "Sojourn time", "results.json": `"mean_sojourn"`,
		"runs.csv": "\nfifo,2,", "sojourns.csv": "job,arrival,size,class,hfsp,fifo\nj1,0,", "jobs.tsv": threeJobs,
	} {
		if text, _ := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(text), words) {
			t.Errorf("%s lacks %q", name, words)
		}
	}
	other := filepath.Dir(writeJobs(t, filepath.Join(t.TempDir(), "index.html")))
	for words, args := range map[string][]string{
		"is an input":                   {writeJobs(t, filepath.Join(dir, "runs.csv")), "--out", dir},
		"is not from an earlier report": {trace, "--out", other},
		"either one trace or a":         {trace, "--workload", "yahoo"},
		"--machines cannot be 0":        {trace, "--machines", "0"},
		"use from 1 to 100":             {trace, "--seeds", "101"},
	} {
		if _, err := jobsSim(args...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%v gives the error %v, want one with %q", args, err, words)
		}
	}
}
