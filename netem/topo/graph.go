package topo

import (
	"fmt"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

const (
	maxFileSize = 16 << 20
	maxDepth    = 32
	maxEdges    = 50_000
)

// A graph is what GraphML and GML have in common.
type graph struct {
	element
	nodes, edges []*element
}

// An element is the graph, a node or an edge.
type element struct {
	line   int
	values map[string]string // By their keys in lower case.
}

// set keeps the first value of a key.
func (e *element) set(key, value string) {
	if e.values == nil {
		e.values = map[string]string{}
	}
	if key = strings.ToLower(key); e.values[key] == "" {
		e.values[key] = strings.Join(strings.Fields(value), " ")
	}
}

// get returns the first of some keys' values that is there.
func (e *element) get(keys ...string) string {
	for _, key := range keys {
		if value := e.values[key]; value != "" {
			return value
		}
	}
	return ""
}

// A fault is something wrong at a line of the file.
type fault struct {
	line    int
	message string
}

func (f *fault) Error() string { return f.message }

func faultAt(line int, format string, args ...any) error {
	return &fault{line, fmt.Sprintf(format, args...)}
}

func tooDeep(line int) error {
	return faultAt(line, "the file nests more than %d deep, which is the limit; save the network as one flat graph", maxDepth)
}

// open starts the graph, a node or an edge.
func (g *graph) open(kind string, line int) (*element, error) {
	e := &element{line: line}
	switch {
	case kind == "graph" && g.line != 0:
		return nil, faultAt(line, "a second graph starts here; save the network as one flat graph")
	case kind == "graph":
		g.line, e = line, &g.element
	case kind == "node":
		g.nodes = append(g.nodes, e)
	default:
		g.edges = append(g.edges, e)
	}
	if len(g.nodes) > ccn.MaxNodes || len(g.edges) > maxEdges {
		return nil, faultAt(line, "a network can have up to %d nodes and %d links; take a part of it", ccn.MaxNodes, maxEdges)
	}
	return e, nil
}
