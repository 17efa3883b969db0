package topo

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// format writes a fleet with each node and link on one line, below some remarks.
func format(f *fleet.Fleet, remarks []string) ([]byte, error) {
	var text bytes.Buffer
	for _, remark := range append(remarks, "Made by `vipeer topo`. Put in your origin, and `vipeer serve FILE` runs it on one machine.") {
		writeComment(&text, remark)
	}
	var root yaml.Node
	if err := root.Encode(f); err != nil {
		return nil, err
	}
	shortenRate(&root)
	for _, value := range root.Content {
		for _, entry := range value.Content {
			if entry.Kind == yaml.MappingNode {
				entry.Style = yaml.FlowStyle
				shortenRate(entry)
			}
		}
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&root), encoder.Close())
	return text.Bytes(), err
}

// shortenRate writes 10000000000bit as 10Gbit.
func shortenRate(mapping *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		for _, unit := range []string{"000000000bit Gbit", "000000bit Mbit", "000bit kbit"} {
			long, short, _ := strings.Cut(unit, " ")
			if number, ok := strings.CutSuffix(pair[1].Value, long); ok && strings.HasSuffix(pair[0].Value, "rate") {
				pair[1].Value = number + short
			}
		}
	}
}

// writeComment wraps a remark. Nothing in it, though it came from a file, can end the comment.
func writeComment(text *bytes.Buffer, remark string) {
	const width = 100
	line := "#"
	for _, word := range strings.FieldsFunc(strings.ToValidUTF8(remark, "?"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		if len(line)+1+len(word) > width && len(line) > len("#  ") {
			text.WriteString(line + "\n")
			line = "#  "
		}
		line += " " + word
	}
	text.WriteString(line + "\n")
}
