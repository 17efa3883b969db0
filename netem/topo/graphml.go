package topo

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"golang.org/x/net/html/charset"
)

// maxDefaults limits the keys with a default, as each is copied to every element.
const maxDefaults = 64

// graphML reads the elements of GraphML. Its data are named by keys that the file declares.
type graphML struct {
	graph
	names    map[string]string // Of the keys, by their ids.
	defaults []keyDefault
	stack    []openTag
	text     []byte
}

type keyDefault struct{ kind, name, value string }

type openTag struct {
	xml.StartElement
	owner *element // The nearest graph, node or edge.
}

func (t openTag) attribute(name string) string {
	for _, a := range t.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func parseGraphML(text string) (*graph, error) {
	p := &graphML{names: map[string]string{}, stack: []openTag{{}}}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(label string, in io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") { // Or the declaration could not have been read.
			return in, nil
		}
		return charset.NewReaderLabel(label, in)
	}
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if errors.Is(err, io.EOF) {
			return &p.graph, nil
		} else if err != nil {
			return nil, faultAt(line, "%.200v; mend the file, or save it again as GraphML in UTF-8", err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = p.start(token, line)
		case xml.CharData:
			p.text = append(p.text, token...)
		case xml.EndElement:
			err = p.end(line)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (p *graphML) start(start xml.StartElement, line int) (err error) {
	if len(p.stack) > maxDepth {
		return tooDeep(line)
	}
	tag := openTag{start, p.stack[len(p.stack)-1].owner}
	switch kind := tag.Name.Local; kind {
	case "key":
		p.names[tag.attribute("id")] = tag.attribute("attr.name")
	case "hyperedge":
		return faultAt(line, "a link joins two nodes; replace the hyperedge by a node with an edge to each end")
	case "graph", "node", "edge":
		if tag.owner, err = p.open(kind, line); err != nil {
			return err
		}
		for _, name := range []string{"id", "source", "target", "edgedefault"} {
			tag.owner.set(name, tag.attribute(name))
		}
	}
	p.stack, p.text = append(p.stack, tag), p.text[:0]
	return nil
}

func (p *graphML) end(line int) error {
	tag, parent := p.stack[len(p.stack)-1], p.stack[len(p.stack)-2]
	switch kind := tag.Name.Local; {
	case kind == "default" && len(p.defaults) == maxDefaults:
		return faultAt(line, "more than %d keys have a default, which is the limit; remove some", maxDefaults)
	case kind == "default":
		value := strings.Join(strings.Fields(string(p.text)), " ")
		p.defaults = append(p.defaults, keyDefault{parent.attribute("for"), parent.attribute("attr.name"), value[:min(len(value), 256)]})
	case tag.owner == nil:
	case kind == "data":
		tag.owner.set(cmp.Or(p.names[tag.attribute("key")], tag.attribute("key")), string(p.text))
	case kind == "NodeLabel" || kind == "EdgeLabel": // Of yEd.
		tag.owner.set("label", string(p.text))
	case tag.owner != parent.owner:
		for _, d := range p.defaults {
			if d.kind == kind || d.kind == "all" || d.kind == "" {
				tag.owner.set(d.name, d.value)
			}
		}
	}
	p.stack, p.text = p.stack[:len(p.stack)-1], p.text[:0]
	return nil
}
