package topo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/table"
)

// networkOf reads a graph's values as the Topology Zoo means them. The order of
// the file plays no part.
func networkOf(g *graph) (*network, error) {
	if len(g.nodes) == 0 {
		return nil, errors.New("the file has no graph with nodes; name one in GraphML or GML")
	}
	n, byID := &network{about: credit(&g.element)}, map[string]*site{}
	for _, e := range g.nodes {
		s, err := siteOf(e)
		if err != nil {
			return nil, err
		} else if s.id == "" || byID[s.id] != nil {
			return nil, faultAt(e.line, "each node needs an id of its own, and this one has %.40q; give it another", s.id)
		}
		byID[s.id], n.sites = s, append(n.sites, s)
	}
	slices.SortFunc(n.sites, compareSites)
	n.nameSites()
	for _, e := range g.edges {
		l := &link{a: byID[e.get("source")], b: byID[e.get("target")], rate: rateOf(e)}
		if l.a == nil || l.b == nil {
			return nil, faultAt(e.line, "the edge from %.40q to %.40q lacks a node; give it the ids of two nodes as source and target", e.get("source"), e.get("target"))
		} else if compareSites(l.a, l.b) > 0 {
			l.a, l.b = l.b, l.a
		}
		n.links = append(n.links, l)
	}
	directed := g.get("directed") == "1" || g.get("edgedefault") == "directed"
	n.mergeLinks(directed)
	return n, nil
}

// compareSites puts ids that are numbers in their order.
func compareSites(a, b *site) int { return cmp.Or(len(a.id)-len(b.id), strings.Compare(a.id, b.id)) }

func credit(g *element) []string {
	lines := []string{strings.TrimSpace(fmt.Sprintf("The network %.200s %.20s", cmp.Or(g.get("network", "label", "name"), "of a file"), g.get("dateyear"))) + "."}
	if strings.Contains(g.get("creator"), "Topology Zoo") {
		lines = append(lines, "Adapted from the Internet Topology Zoo (Knight, Nguyen, Falkner, Bowden and Roughan; topology-zoo.org), under CC BY 4.0.")
	}
	for _, key := range []string{"Source", "Author", "Copyright", "License", "Licence"} {
		if value := g.get(strings.ToLower(key)); value != "" {
			lines = append(lines, fmt.Sprintf("%s: %.500s", key, value))
		}
	}
	return lines
}

func siteOf(e *element) (*site, error) {
	is := func(key string, values ...string) bool { return slices.Contains(values, strings.ToLower(e.get(key))) }
	s := &site{id: e.get("id"), label: e.get("label", "name"), external: is("internal", "0", "0.0", "false"), junction: is("hyperedge", "1", "1.0", "true")}
	if s.label == "None" {
		s.label = ""
	}
	latitude, longitude := e.get("latitude", "lat"), e.get("longitude", "lon", "lng", "long")
	if latitude == "" || longitude == "" || slices.Contains([]string{"none", "nan"}, strings.ToLower(latitude)) {
		return s, nil
	}
	s.place = &place{number(latitude), number(longitude)}
	if !(math.Abs(s.place.latitude) <= 90 && math.Abs(s.place.longitude) <= 360) {
		return nil, faultAt(e.line, "latitude %.20q and longitude %.20q are no place; write degrees, as in 48.86 and 2.35, or leave them out", latitude, longitude)
	}
	return s, nil
}

// number returns NaN for text that is none.
func number(text string) float64 {
	if value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil {
		return value
	}
	return math.NaN()
}

// nameSites makes names of labels. Sites that share one are told apart by their ids.
func (n *network) nameSites() {
	short := func(text string, most int) string {
		slug := table.Slug(text)
		return strings.TrimSuffix(slug[:min(len(slug), most)], "-")
	}
	uses := map[string]int{}
	for _, s := range n.sites {
		s.name = short(s.label, 40)
		if id := short(s.id, 40); s.name == "" && strings.Trim(id, "0123456789") != "" {
			s.name = id
		}
		uses[s.name]++
	}
	var renamed []*site
	for _, s := range n.where(func(s *site) bool { return s.name == "" || uses[s.name] > 1 }) {
		if s.name != "" {
			renamed = append(renamed, s)
		} else if s.name = "node"; s.junction {
			s.name = "junction"
		}
		stem := s.name + "-" + short(s.id, 12)
		s.name = stem
		for i := 2; uses[s.name] > 0; i++ {
			s.name = stem + "-" + strconv.Itoa(i)
		}
		uses[s.name]++
	}
	if len(renamed) > 0 {
		n.note("Named with their ids, as they share a label: %s.", listed(renamed))
	}
}

// mergeLinks leaves one link between two sites, and none from a site to itself.
// Parallel links add up, unless they may be the two directions of one.
func (n *network) mergeLinks(directed bool) {
	slices.SortFunc(n.links, func(x, y *link) int { return cmp.Or(compareSites(x.a, y.a), compareSites(x.b, y.b)) })
	var merged []*link
	for _, l := range n.links {
		switch last := len(merged) - 1; {
		case l.a == l.b:
		case last < 0 || merged[last].a != l.a || merged[last].b != l.b:
			merged = append(merged, l)
		case directed:
			merged[last].rate = max(merged[last].rate, l.rate)
		default:
			merged[last].rate = min(merged[last].rate+l.rate, fastest)
		}
	}
	if fewer := len(n.links) - len(merged); fewer > 0 {
		n.note("Parallel links are merged and loops left out, which leaves %d of %d.", len(merged), len(n.links))
	}
	n.links = merged
}
