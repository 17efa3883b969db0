package topo

import (
	"html"
	"strings"
)

// gml reads the Graph Modelling Language, which is keys with a number, a string
// or a list of more keys:
//
//	graph [ node [ id 0 label "Pau" ] edge [ source 0 target 1 ] ]
type gml struct {
	graph
	rest string
	at   int // The line.
}

func parseGML(text string) (*graph, error) {
	p := &gml{rest: text, at: 1}
	return &p.graph, p.list(nil, 0)
}

// token returns a bracket, a word, a string with its quotes, or "" at the end.
func (p *gml) token() string {
	for p.rest != "" {
		end := 1
		switch p.rest[0] {
		case ' ', '\t', '\r', '\n', '[', ']':
		case '#':
			end = strings.IndexAny(p.rest, "\r\n")
		case '"':
			if end = strings.IndexByte(p.rest[1:], '"'); end >= 0 {
				end += 2
			}
		default:
			end = strings.IndexAny(p.rest, " \t\r\n[]\"")
		}
		if end < 0 {
			end = len(p.rest)
		}
		token := p.rest[:end]
		p.rest, p.at = p.rest[end:], p.at+strings.Count(token, "\n")
		if strings.IndexByte(" \t\r\n#", token[0]) < 0 {
			return token
		}
	}
	return ""
}

// list reads up to a closing bracket, and gives the values to an element, if any.
func (p *gml) list(into *element, depth int) error {
	if depth > maxDepth {
		return tooDeep(p.at)
	}
	for opened := p.at; ; {
		key := strings.ToLower(p.token())
		line := p.at
		switch {
		case key == "" && depth == 0, key == "]" && depth > 0:
			return nil
		case key == "":
			return faultAt(opened, "this [ is never closed; add a ], or get the whole file")
		case key[0] != '_' && (key[0] < 'a' || key[0] > 'z'):
			return faultAt(line, "%.40q stands where GML has a key; write keys and values, as in label \"Le Mans\", in a GML or GraphML file", key)
		}
		switch value := p.token(); {
		case value == "[":
			if err := p.open(key, into, depth); err != nil {
				return err
			}
		case value == "" || value == "]":
			return faultAt(line, "the key %.40q has no value; give it one, and put text in quotes, in a GML or GraphML file", key)
		case value[0] == '"' && strings.Count(value, `"`) < 2:
			return faultAt(line, "a quote is never closed; close it")
		case into != nil:
			into.set(key, html.UnescapeString(strings.Trim(value, `"`)))
		}
	}
}

func (p *gml) open(key string, parent *element, depth int) (err error) {
	var e *element
	if depth == 0 && key == "graph" || parent == &p.element && (key == "node" || key == "edge") {
		if e, err = p.graph.open(key, p.at); err != nil {
			return err
		}
	}
	return p.list(e, depth+1)
}
