package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/netem/experiment"
	"github.com/vipeer-cdn/vipeer/netem/sim"
)

// A page is what the HTML report says.
type page struct {
	Title      string
	Intro      []string
	Notes      []string
	Sections   []section
	Parameters [][2]string
	Fleet      []table
	Files      []file
}

type section struct {
	Title   string
	Intro   []string
	Figures []*figure
	Tables  []table
}

func pageOf(r *experiment.Results) page {
	p := page{
		Title: "Simulation of " + filepath.Base(r.Parameters.File), Intro: []string{aboutSeeds(r.Parameters), aboutSizes(r.Parameters)},
		Notes: notes(r), Parameters: parameterList(r), Fleet: fleetTables(r.Parameters.Fleet),
	}
	if len(r.Parameters.Seeds) > 1 {
		p.Intro = append(p.Intro, "A point with no error bar has an interval within its marker. Timelines, stacked bars and lines of many links have none.")
	}
	if r.Parameters.Lab != nil {
		p.Title = "Lab run of " + filepath.Base(r.Parameters.File)
	}
	for i, s := range studiesOf(r) {
		sections := []section{{"Workload " + s.workload.Name, []string{"Requests: " + s.describe() + ".", s.counted()}, s.figures(), s.tables()}}
		if len(s.drawTrials()) > 0 {
			sections = append(sections, section{"What the draw does, with " + s.workload.Name, nil, s.drawFigures(), s.drawTables()})
		}
		for _, section := range sections {
			for _, f := range section.Figures {
				f.name = filePrefix(i, r.Parameters.Workloads) + f.name
			}
		}
		p.Sections = append(p.Sections, sections...)
	}
	if tables := linkTables(r); tables != nil {
		p.Sections = append(p.Sections, section{"The lab's links", nil, linkFigures(r), tables})
	}
	return p
}

// filePrefix keeps the plots of workloads apart, whatever they are called.
func filePrefix(i int, workloads []experiment.Workload) string {
	if len(workloads) == 1 {
		return ""
	}
	words := strings.FieldsFunc(strings.ToLower(workloads[i].Name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return fmt.Sprintf("%d-%.40s-", i+1, strings.Join(words, "_"))
}

// path is that of the figure's files in a report, without their endings.
func (f *figure) path() string { return "plots/" + f.name }

func list[T any](items []T) string {
	return strings.Join(collect(items, func(item T) string { return fmt.Sprint(item) }), ", ")
}

func parameterList(r *experiment.Results) [][2]string {
	p := r.Parameters
	rows := [][2]string{{"Program", p.Program}, {"File", p.File}, {"Fleet", p.Fleet.Name}, {"Sizes", list(p.Sizes)}, {"Seeds", list(p.Seeds)}}
	for _, s := range studiesOf(r) {
		rows = append(rows, [2]string{"Workload " + s.workload.Name, fmt.Sprintf("%s, warmup %v", s.describe(), *s.workload.Warmup)})
	}
	for _, name := range p.Strategies {
		rows = append(rows, [2]string{"Strategy " + name, strings.ReplaceAll(p.Settings[name].String(), ":", " ")})
	}
	rows = append(rows,
		[2]string{"Failures", cmp.Or(strings.Join(collect(p.Failures, func(f sim.Failure) string { return settings(f) }), "; "), "none")},
		[2]string{"Transit", fmt.Sprintf("cost %v average links, delay %v, rate %s", p.Fleet.TransitCost, time.Duration(p.Fleet.OriginDelay), rateText(p.Fleet.OriginRate))})
	if l := r.Runs[0].Lab; l != nil {
		rows = append(rows, [2]string{"Lab", fmt.Sprintf("%s, on %s, links shaped by %s, TCP congestion control %s", settings(p.Lab), l.Network, l.Impairment, l.Congestion)})
	}
	return rows
}

func rateText(r fleet.Rate) string {
	if r == 0 {
		return "unlimited"
	}
	u := inBits.unitFor(float64(r))
	return fmt.Sprintf("%.6g %s", float64(r)/u.size, u.name)
}

func fleetTables(f experiment.Fleet) []table {
	return slices.DeleteFunc([]table{
		{"Nodes, at size 1", []column{
			words("node", f.Nodes, func(n experiment.Node) string { return n.Name }),
			words("roles", f.Nodes, func(n experiment.Node) string { return list(n.Roles) }),
			words("capacity", f.Nodes, func(n experiment.Node) string { return n.Capacity.String() }),
			words("store", f.Nodes, func(n experiment.Node) string { return map[bool]string{true: "disk", false: "memory"}[n.Disk] }),
		}},
		{"Links", []column{
			words("link", f.Links, func(l fleet.Link) string { return linkName([2]string(l.Between)) }),
			words("cost", f.Links, func(l fleet.Link) string { return fmt.Sprint(l.Cost) }),
			words("delay", f.Links, func(l fleet.Link) string { return time.Duration(l.Delay).String() }),
			words("jitter", f.Links, func(l fleet.Link) string { return time.Duration(l.Jitter).String() }),
			words("loss", f.Links, func(l fleet.Link) string { return fmt.Sprint(l.Loss) }),
			words("rate", f.Links, func(l fleet.Link) string { return rateText(l.Rate) }),
			words("transport", f.Links, func(l fleet.Link) string { return string(l.Transport) }),
		}},
	}, func(t table) bool { return t.rows() == 0 })
}
