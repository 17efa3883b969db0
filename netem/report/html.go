package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/net/html"
)

//go:embed page.css
var styleSheet string

// attributes are names and values in turn.
type attributes []string

// el makes an element of attributes, texts and other elements, which html.Render escapes.
// Package html/template would too, but its calls by reflection keep the linker from
// dropping any exported method: 11 MB more program, and 5 MB more resident in every node.
func el(tag string, parts ...any) *html.Node {
	n := &html.Node{Type: html.ElementNode, Data: tag}
	for _, part := range parts {
		switch part := part.(type) {
		case attributes:
			for pair := range slices.Chunk(part, 2) {
				n.Attr = append(n.Attr, html.Attribute{Key: pair[0], Val: pair[1]})
			}
		case string:
			n.AppendChild(&html.Node{Type: html.TextNode, Data: part})
		case *html.Node:
			n.AppendChild(part)
		case []*html.Node:
			for _, child := range part {
				n.AppendChild(child)
			}
		}
	}
	return n
}

func class(name string) attributes { return attributes{"class", name} }

func link(to, text string) *html.Node { return el("a", attributes{"href", to}, text) }

func paragraphs(texts []string, with attributes) []*html.Node {
	return collect(texts, func(text string) *html.Node { return el("p", with, text) })
}

func (p page) head() *html.Node {
	font := `@font-face { font-family: "Liberation Sans"; src: url(data:font/ttf;base64,` + base64.StdEncoding.EncodeToString(liberationsansregular.TTF) + `); }`
	return el("head",
		el("meta", attributes{"charset", "utf-8"}),
		el("meta", attributes{"name", "viewport", "content", "width=device-width, initial-scale=1"}),
		el("meta", attributes{"http-equiv", "Content-Security-Policy", "content", "default-src 'none'; style-src 'unsafe-inline'; font-src data:"}),
		el("title", p.Title), el("style", styleSheet, font))
}

func (p page) html() ([]byte, error) {
	var contents, sections, parameters, fleet []*html.Node
	for i, s := range p.Sections {
		id, figures := fmt.Sprint("part", i), el("div", class("figures"))
		for _, f := range s.Figures {
			shown, err := f.element()
			if err != nil {
				return nil, err
			}
			figures.AppendChild(shown)
		}
		contents = append(contents, link("#"+id, s.Title))
		sections = append(sections, el("section", el("h2", attributes{"id", id}, s.Title), paragraphs(s.Intro, nil), figures, collect(s.Tables, table.element)))
	}
	for _, row := range p.Parameters {
		parameters = append(parameters, el("dt", row[0]), el("dd", row[1]))
	}
	if len(p.Fleet) > 0 {
		fleet = append(fleet, el("details", el("summary", "The fleet's nodes and links"), collect(p.Fleet, table.element)))
	}
	text := bytes.NewBufferString("<!doctype html>\n")
	err := html.Render(text, el("html", attributes{"lang", "en"}, p.head(), el("body",
		el("h1", p.Title), paragraphs(p.Intro, nil), paragraphs(p.Notes, class("note")),
		el("nav", contents, link("#parameters", "Parameters"), collect(p.Files, func(f file) *html.Node { return link(f.name, f.label) })),
		sections,
		el("h2", attributes{"id", "parameters"}, "Parameters"), el("dl", parameters),
		fleet,
	)))
	return text.Bytes(), err
}

// element holds the figure as the SVG writer gives it, which has escaped its text.
func (f *figure) element() (*html.Node, error) {
	svg, err := f.svg(false)
	drawing := &html.Node{Type: html.RawNode, Data: string(svg[max(0, bytes.Index(svg, []byte("<svg"))):])}
	return el("figure",
		el("div", attributes{"role", "img", "aria-label", f.caption}, drawing),
		el("figcaption", f.caption+" ", link(f.path()+".pdf", "PDF"), " ", link(f.path()+".svg", "SVG")),
	), err
}

func (t table) element() *html.Node {
	head, rows := el("tr"), collect(t.Columns[0].Words, func(string) *html.Node { return el("tr") })
	for _, c := range t.Columns {
		var across attributes
		for i, word := range c.Words {
			rows[i].AppendChild(el("td", word))
		}
		for i, n := range c.Numbers {
			across = attributes{"colspan", "2"}
			rows[i].AppendChild(el("td", class("mean"), n.Mean))
			rows[i].AppendChild(el("td", class("margin"), n.Margin))
		}
		head.AppendChild(el("th", across, c.Heading))
	}
	return el("div", el("h3", t.Title), el("div", class("wide"), attributes{"tabindex", "0"}, el("table", head, rows)))
}
