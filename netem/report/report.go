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
const Page = "index.html"

// Write puts the results into a folder, in every form.
func Write(dir string, r *experiment.Results) error {
	if err := os.MkdirAll(filepath.Join(dir, "plots"), 0o755); err != nil {
		return err
	}
	var faults []error
	write := func(name string, content func() ([]byte, error)) {
		text, err := content()
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o644)
		}
		faults = append(faults, err)
	}
	write("results.json", func() ([]byte, error) { return json.MarshalIndent(r, "", "  ") })
	write("runs.csv", func() ([]byte, error) { return CSV(r), nil })
	p := pageOf(r)
	write(Page, p.html)
	for _, s := range p.Sections {
		for _, f := range s.Figures {
			write(f.path()+".pdf", f.pdf)
			write(f.path()+".svg", func() ([]byte, error) { return f.svg(true) })
		}
	}
	return errors.Join(faults...)
}
