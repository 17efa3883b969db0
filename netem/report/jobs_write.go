package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vipeer-cdn/vipeer/netem/jobsim"
)

const sojournsFile = "sojourns.csv"

// CheckJobsFolder makes the folder for WriteJobs. It refuses one where that would replace
// an input, or anything but an earlier report on jobs.
func CheckJobsFolder(dir string, inputs ...string) error {
	var earlier struct {
		MeanSojourn *float64 `json:"mean_sojourn"`
	}
	text, _ := os.ReadFile(filepath.Join(dir, resultsFile))
	ours := json.Unmarshal(text, &earlier) == nil && earlier.MeanSojourn != nil && linksTo(dir, sojournsFile)
	for _, name := range []string{Page, resultsFile, runsFile, sojournsFile, "plots"} {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && !ours {
			return fmt.Errorf("%s is not from an earlier report on jobs, and would be overwritten; name another folder with --out", path)
		}
		written, _ := os.Stat(path)
		for _, input := range inputs {
			if read, err := os.Stat(input); err == nil && os.SameFile(read, written) {
				return fmt.Errorf("%s is an input, and would be overwritten; name another folder with --out", path)
			}
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("the results cannot be written: %w", err)
	}
	return nil
}

func linksTo(dir, file string) bool {
	page, _ := os.ReadFile(filepath.Join(dir, Page))
	return bytes.Contains(page, []byte(`href="`+file+`"`))
}

// WriteJobs puts the results of job schedulers into a folder, in every form.
func WriteJobs(dir string, r *jobsim.Results) error {
	s := jobStudy{r}
	p := s.page()
	p.Files = []file{{sojournsFile, "CSV by job", csvOf(s.jobRows())}}
	return p.write(dir, r.JSON(), csvOf(s.runRows()))
}
