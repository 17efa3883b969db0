package manifest

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
)

// FuzzReadXML checks that a document has the shape that encoding/xml finds.
func FuzzReadXML(f *testing.F) {
	for _, scenario := range scenarios {
		f.Add(string(before(scenario)))
	}
	f.Add(`<?xml version='1.0'?><!DOCTYPE a [<!-- ' --><!ENTITY b ">">]><a b='>'c="&#x41;"><?p <b>?><![CDATA[<c>]]></a >`)
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := readXML(text, "")
		var want node
		// encoding/xml is laxer about what comes before the root, and reads "<!x" its own way.
		if xml.Unmarshal([]byte(text), &want) != nil || err != nil && strings.Contains(err.Error(), "before any XML") ||
			strings.Count(text, "<!") > strings.Count(text, "<!--")+strings.Count(text, "<![CDATA[")+strings.Count(text, "<!DOCTYPE ")+strings.Count(text, "<!ENTITY ") {
			return
		}
		if err != nil && !strings.Contains(err.Error(), "nest deeper") {
			t.Fatal(err)
		} else if err == nil && outline(doc.root) != want.outline() {
			t.Fatalf("got %s, want %s", outline(doc.root), want.outline())
		}
	})
}

func outline(e *element) string {
	attrs := 0
	for range e.attributes {
		attrs++
	}
	text := fmt.Sprint(attrs, "(")
	for _, child := range e.children {
		text += outline(child)
	}
	return text + ")"
}

func (n node) outline() string {
	text := fmt.Sprint(len(n.Attrs), "(")
	for _, child := range n.Children {
		text += child.outline()
	}
	return text + ")"
}
