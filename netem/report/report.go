// Package report shows the results of an experiment as text, CSV, plots and a web page.
package report

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/vipeer-cdn/vipeer/netem/experiment"
)

// Page is the file to open in a folder that Write has filled.
const Page = "results.json"

// Write puts the results into a folder, in every form.
func Write(dir string, r *experiment.Results) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "results.json"), append(text, '\n'), 0o644), os.WriteFile(filepath.Join(dir, "runs.csv"), CSV(r), 0o644))
}
