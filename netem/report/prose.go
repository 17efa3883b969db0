package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// settings lists what a struct has, by the keys of the experiment file.
func settings(value any) string {
	var mapping yaml.Node
	if err := mapping.Encode(value); err != nil {
		return err.Error()
	}
	var parts []string
	for pair := range slices.Chunk(mapping.Content, 2) {
		text := pair[1].Value + strings.Join(collect(pair[1].Content, spelled), " / ")
		if key := pair[0].Value; text != "" && key != "name" && key != "warmup" {
			parts = append(parts, key+" "+text)
		}
	}
	return strings.Join(parts, ", ")
}

func spelled(item *yaml.Node) string {
	if rate := fleet.Rate(0); rate.UnmarshalText([]byte(item.Value)) == nil {
		return rateText(rate)
	}
	return item.Value
}

func (s study) describe() string {
	if described := settings(s.workload); described != "" {
		return described
	}
	return "a few players at each edge"
}

func (s study) counted() string {
	if warmup := float64(*s.workload.Warmup); warmup > 0 {
		return fmt.Sprintf("The first %.4g%% of the requests are warm-up, and are not counted.", 100*warmup)
	}
	return "There is no warm-up: every request is counted, from empty caches on."
}

func aboutSizes(p experiment.Parameters) string {
	if p.Sizes[0].Each > 0 {
		return "A size is the capacity of each node."
	}
	return "A size is a multiple of each node's capacity in the fleet."
}

func aboutSeeds(p experiment.Parameters) string {
	if len(p.Seeds) == 1 {
		return fmt.Sprintf("One seed (%d), so there are no confidence intervals.", p.Seeds[0])
	}
	return fmt.Sprintf("Means of %d seeds ± their 95%% confidence intervals (Student's t). Ratios are taken seed by seed.", len(p.Seeds))
}

// notes are what a reader must know to trust the figures, each once.
func notes(r *experiment.Results) (all []string) {
	all = slices.Clone(r.Parameters.Fleet.Notes)
	for _, run := range r.Runs {
		for _, note := range notesOf(run, r.Parameters.Failures) {
			if !slices.Contains(all, note) {
				all = append(all, note)
			}
		}
	}
	return all
}

func notesOf(run *experiment.Run, failures []sim.Failure) (notes []string) {
	if notes = slices.Clone(run.Notes); run.Values()[experiment.Failed] > 0 {
		notes = append(notes, fmt.Sprintf("Some requests of the workload %s failed. They cost the origin nothing, which flatters the strategies that had them.", run.Workload))
	}
	if run.Lab != nil {
		return append(notes, run.Lab.Notes...)
	}
	if strings.Contains(run.Strategy, ":plan=") && run.Sim.Seconds < 12*3600 {
		notes = append(notes, fmt.Sprintf("Plans are made once a night, and the workload %s is too short to show them; try the workload daily.", run.Workload))
	}
	from := warmupEnd(run.Sim)
	for _, f := range failures {
		if at := seconds(f.At); at > from+run.Sim.Seconds {
			notes = append(notes, fmt.Sprintf("The failure at %v comes after the end of the workload %s.", time.Duration(f.At), run.Workload))
		} else if f.For > 0 && at+seconds(f.For) < from {
			notes = append(notes, fmt.Sprintf("The failure at %v is over before the warm-up of the workload %s is.", time.Duration(f.At), run.Workload))
		}
	}
	return notes
}
