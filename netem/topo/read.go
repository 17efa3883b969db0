package topo

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/table"
)

// Read returns the fleet of a GraphML or GML file, or of stdin for "-".
func Read(name string, o Options) (*Result, error) {
	if len(o.Fanout) > 0 {
		return nil, errFanout
	}
	file, err := table.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	var result *Result
	if err == nil {
		result, err = convert(string(text), o)
	}
	if f, ok := errors.AsType[*fault](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", file.Name, f.line, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return result, nil
}

func convert(text string, o Options) (*Result, error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %s, which is the limit; remove data that is not needed", fleet.Size(maxFileSize))
	}
	parse := parseGML
	if strings.HasPrefix(strings.TrimSpace(text), "<") {
		parse = parseGraphML
	}
	g, err := parse(text)
	if err != nil {
		return nil, err
	}
	n, err := networkOf(g)
	if err != nil {
		return nil, err
	}
	wishes, err := n.nameRoles(o)
	if err != nil {
		return nil, err
	}
	if !o.External {
		n.dropExternal()
	}
	if len(n.sites) > 0 {
		n.locate()
		n.connect(o.Join)
	}
	if len(n.links) == 0 {
		return nil, errors.New("no two nodes of the network are linked; add edges to the file, or use --join or --external")
	}
	if n.measure(); n.links[0].km == 0 {
		n.note("Links cost 1 and have no length, as none has a Latitude and a Longitude at both ends.")
	}
	if o.Rate == 0 {
		n.guessRates()
	}
	if err := n.guessRoles(wishes); err != nil {
		return nil, err
	}
	return n.result(o)
}
