package place

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// MaxFile limits the bytes of an instance's file.
const MaxFile = 1 << 30

// forms shows an entry of each list of the file.
var forms = map[string]string{
	"sites":       `{"name": "lyon", "storage": 1000, "service": 3000}`,
	"origin_cost": "a number", "fill_cost": "a number", "sizes": "a number",
	"peer_cost": "a list of numbers or nulls",
	"demand":    "[region, title, count], the first two whole numbers below 2^31",
	"held":      "a list of titles, whole numbers below 2^31",
}

// packedMark starts an instance that Pack wrote, with the version of its format.
const packedMark = "vipeer-instance-1\n"

// Pack writes an instance in a form that Read takes in far less time than JSON.
func (in *Instance) Pack(w io.Writer) error {
	_, err := io.WriteString(w, packedMark)
	return errors.Join(err, gob.NewEncoder(w).Encode(in))
}

// Read returns a checked instance, from JSON or from what Pack wrote.
func Read(name string, r io.Reader) (*Instance, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxFile+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(text) > MaxFile {
		return nil, fmt.Errorf("%s is larger than %d GiB; leave out the rarest titles", name, MaxFile>>30)
	} else if packed, ok := bytes.CutPrefix(text, []byte(packedMark)); ok {
		in := new(Instance)
		return in, cmp.Or(gob.NewDecoder(bytes.NewReader(packed)).Decode(in), in.Check())
	}
	return Parse(name, text)
}

// Parse reads and checks an instance in JSON. Errors start with name and the line.
func Parse(name string, text []byte) (*Instance, error) {
	p := &parser{Decoder: json.NewDecoder(bytes.NewReader(text)), offsets: map[string][]int64{}}
	p.DisallowUnknownFields()
	err := p.object()
	if err == nil {
		if err = p.in.Check(); err == nil {
			return &p.in, nil
		}
	}
	offset := p.InputOffset()
	if f, ok := errors.AsType[*Fault](err); ok && f.Index+1 < len(p.offsets[f.Key]) {
		offset = p.offsets[f.Key][f.Index+1]
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the file ends too soon; an instance is a JSON object with sites, origin_cost, peer_cost and demand")
	} else if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w; write plain JSON, without comments or trailing commas", err)
	}
	offset = int64(len(text) - len(bytes.TrimLeft(text[offset:], ", \t\r\n")))
	return nil, fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(text[:offset], []byte("\n")), err)
}

type parser struct {
	*json.Decoder
	in      Instance
	offsets map[string][]int64 // By key: where its list starts, and each entry.
}

func (p *parser) object() error {
	if token, err := p.Token(); err != nil {
		return err
	} else if token != json.Delim('{') {
		return errors.New("an instance is a JSON object; start it with {")
	}
	for p.More() {
		token, err := p.Token()
		if err != nil {
			return err
		} else if err := p.list(fmt.Sprint(token)); err != nil {
			return err
		}
	}
	if _, err := p.Token(); err != nil {
		return err
	} else if _, err := p.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the instance; remove it")
	}
	for _, key := range []string{"sites", "origin_cost", "peer_cost", "demand"} {
		if p.offsets[key] == nil {
			return fault(key, -1, "is missing; add it as a list in which each entry is %s", forms[key])
		}
	}
	return nil
}

func (p *parser) list(key string) error {
	if forms[key] == "" {
		return fmt.Errorf("%q is no key of an instance; use sites, origin_cost, peer_cost, demand, sizes, held or fill_cost", key)
	} else if p.offsets[key] != nil {
		return fmt.Errorf("%s is given twice; keep one", key)
	}
	p.offsets[key] = []int64{p.InputOffset()}
	if token, err := p.Token(); err != nil || token == nil && slices.Contains([]string{"sizes", "held", "fill_cost"}, key) {
		return err
	} else if token != json.Delim('[') {
		return fault(key, -1, "is no list; make it one in which each entry is %s", forms[key])
	}
	for i := 0; p.More(); i++ {
		p.offsets[key] = append(p.offsets[key], p.InputOffset())
		ok, err := p.entry(key)
		if _, wrong := errors.AsType[*json.UnmarshalTypeError](err); wrong || err == nil && !ok {
			return fault(key, i, "has the wrong form; write %s", forms[key])
		} else if err != nil && strings.HasPrefix(err.Error(), "json: unknown field") {
			return fault(key, i, "has the %s; write %s", strings.TrimPrefix(err.Error(), "json: "), forms[key])
		} else if err != nil {
			return err
		}
	}
	_, err := p.Token()
	return err
}

func orEndless(x *float64) float64 {
	if x == nil {
		return math.Inf(1)
	}
	return *x
}

func isIndex(x float64) bool { return x == math.Floor(x) && math.Abs(x) <= math.MaxInt32 }

// entry reads one entry of a list, and reports whether it has the right form.
func (p *parser) entry(key string) (bool, error) {
	in := &p.in
	if key == "sites" {
		var site struct {
			Name             string
			Storage, Service *float64
		}
		err := p.Decode(&site)
		in.Sites = append(in.Sites, Site{site.Name, orEndless(site.Storage), orEndless(site.Service)})
		return site.Storage != nil, err
	} else if list := map[string]*[]float64{"origin_cost": &in.OriginCost, "fill_cost": &in.FillCost, "sizes": &in.Sizes}[key]; list != nil {
		var number *float64
		err := p.Decode(&number)
		*list = append(*list, orEndless(number))
		return number != nil, err
	}
	var cells []*float64
	err := p.Decode(&cells)
	row := make([]float64, len(cells))
	for i, cell := range cells {
		row[i] = orEndless(cell)
	}
	switch key {
	case "peer_cost":
		in.PeerCost = append(in.PeerCost, row)
	case "demand":
		if len(row) != 3 || !isIndex(row[0]) || !isIndex(row[1]) || cells[2] == nil {
			return false, err
		}
		in.Demand = append(in.Demand, Demand{int32(row[0]), int32(row[1]), row[2]})
	default:
		var titles []int32
		for _, title := range row {
			if titles = append(titles, int32(title)); !isIndex(title) {
				return false, err
			}
		}
		in.Held = append(in.Held, titles)
	}
	return true, err
}
