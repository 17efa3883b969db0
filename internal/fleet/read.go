package fleet

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/vipeer-cdn/vipeer/internal/version"
)

const (
	maxFileSize = 16 << 20
	// maxValues stops anchors from making a small file into a huge one.
	maxValues = 2_000_000
)

// Load reads and checks a fleet file.
func Load(path string) (*Fleet, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// ReadText returns a file's text, or enough of it to show that it is too large.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// Parse checks the text of a fleet file. Its error is Faults. Relative paths in
// the text start at the folder of file.
func Parse(file string, text []byte) (*Fleet, error) {
	f := &Fleet{file: file, sum: sumOf(text)}
	c := decode(f, text, f)
	if c.given("version") && f.Version != FormatVersion && (f.Version != 0 || len(c.faults) == 0) { // Its other faults may be none in that format.
		err := version.Check("the fleet file", f.Version, FormatVersion)
		return nil, Faults{{File: file, Line: c.line("version"), Message: err.Error(), cause: err}}
	} else if len(c.faults) == 0 {
		c.check()
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return f, nil
}

// Decode reads another kind of file into a struct, by its yaml tags and by the
// rules of the fleet file. A struct or slice that can also read itself from text
// may be written either way.
func Decode(file string, text []byte, into any) *Document {
	return &Document{decode(&Fleet{file: file}, text, into)}
}

// decode notes in f the line of each value.
func decode(f *Fleet, text []byte, into any) checker {
	f.lines = map[string]int{}
	r := &reader{Fleet: f}
	if root := r.document(text); root != nil {
		r.read(root, reflect.ValueOf(into).Elem(), "", "the file")
	}
	return r.checker
}

// Format returns the text of a fleet file.
func Format(f *Fleet) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(f), encoder.Close())
	return text.Bytes(), err
}

// A reader fills a struct from YAML nodes. The library could do that too, but not
// name the line and the fix for every value, nor remember lines for later checks.
type reader struct {
	checker
	values int
}

var (
	syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	upToValue   = regexp.MustCompile(`^[^\pL\pN]*(?:[\w-]{1,32}:[^\pL\pN]?)?`)
)

func (r *reader) document(text []byte) *yaml.Node {
	if len(text) > maxFileSize {
		r.faultAt(0, "the file is larger than %s, which is the limit", Size(maxFileSize))
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			r.faultAt(1, "the file is empty; remove it, and `vipeer init` writes one to start from")
			return nil
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			r.syntaxFault(text, err)
			return nil
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			r.faultAt(document.Line, "a second YAML document starts here; remove the ---")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

func (r *reader) syntaxFault(text []byte, err error) {
	if !utf8.Valid(text) && strings.Contains(err.Error(), "UTF-8") {
		r.faultAt(0, "the file is not UTF-8; save it in that encoding")
		return
	}
	line, problem := 1, err.Error() // The library leaves out the number of the first line.
	if match := syntaxError.FindStringSubmatch(problem); match != nil {
		line, _ = strconv.Atoi(cmp.Or(match[1], "1"))
		problem = match[2]
	}
	// Quoting shows the tabs and odd spaces that an editor hides. Values are left out, as they may be secrets.
	lines := strings.Split(string(text), "\n")
	r.faultAt(line, "this is not valid YAML: %s, at or after the line that starts %+.80q; indent with plain spaces, close each bracket, and quote a lone - and values that hold * ? [ { or \": \"",
		problem, upToValue.FindString(strings.TrimSuffix(lines[min(line, len(lines))-1], "\r")))
}

func (r *reader) read(n *yaml.Node, into reflect.Value, path, what string) {
	if r.values++; r.values > maxValues {
		if r.values == maxValues+1 {
			r.faultAt(n.Line, "the file has more than %d values, which is the limit", maxValues)
		}
		return
	}
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.ShortTag() == "!!null" {
		r.lines[path+blank] = line
		return
	}
	r.lines[path] = line
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	_, isText := into.Addr().Interface().(encoding.TextUnmarshaler)
	isText = isText && n.Kind == yaml.ScalarNode
	switch {
	case into.Kind() == reflect.Struct && !isText && hasKeys(into.Type()):
		r.mapping(n, into, path, what, 0)
	case into.Kind() == reflect.Map && !isText:
		r.table(n, into.Addr().Convert(reflect.PointerTo(reflect.MapOf(into.Type().Key(), into.Type().Elem()))).Interface(), what)
	case into.Kind() == reflect.Slice && !isText:
		r.list(n, into, path, what)
	case n.Kind != yaml.ScalarNode:
		r.faultAt(line, "%s takes a single value; remove the brackets, or put the value in quotes", what)
	default:
		if err := scalar(strings.TrimSpace(n.Value), into); err != nil {
			r.faultAt(line, "%s: %v", what, err)
		}
	}
}

// blank follows the path of a key that has no value.
const blank = " is blank"

func scalar(text string, into reflect.Value) (err error) {
	switch into := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return into.UnmarshalText([]byte(text))
	case *string:
		*into = text
	case *Secret:
		*into = Secret(text)
	case *int:
		*into, err = wholeNumber(text)
	case *bool:
		if yaml.Unmarshal([]byte(text), into) != nil {
			return fmt.Errorf("%q is neither true nor false; write one of them", text)
		}
	case *uint64:
		*into, err = strconv.ParseUint(text, 10, 64)
	case *float64:
		*into, err = strconv.ParseFloat(text, 64)
	}
	if err != nil {
		return fmt.Errorf("%q is no number; write digits, with a point for any fraction", text)
	}
	return nil
}

// wholeNumber also takes 2_000_000 and 2e6.
func wholeNumber(text string) (int, error) {
	if number, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, "_eE") {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return strconv.Atoi(text)
}

// list also takes a single item, or values with commas and no brackets.
func (r *reader) list(n *yaml.Node, into reflect.Value, path, what string) {
	items := n.Content
	switch n.Kind {
	case yaml.MappingNode:
		items = []*yaml.Node{n}
	case yaml.ScalarNode:
		for value := range strings.SplitSeq(n.Value, ",") {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: n.Line})
		}
	}
	into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	for _, item := range items {
		if item.ShortTag() != "!!null" && r.values <= maxValues {
			into.Set(reflect.Append(into, reflect.Zero(into.Type().Elem())))
			r.read(item, into.Index(into.Len()-1), fmt.Sprintf("%s[%d]", path, into.Len()-1), what)
		}
	}
}

// table reads names and values. Its faults quote no value, which may be a secret.
func (r *reader) table(n *yaml.Node, into any, what string) {
	if r.values += len(n.Content); n.Kind != yaml.MappingNode || n.Decode(into) != nil {
		r.faultAt(n.Line, "%s needs each name once, with one value, as in \"{Authorization: Bearer abc}\"", what)
	}
}

// keys are those of a struct and of the structs in it that are inline, and where their fields are.
type keys struct {
	names  []string
	fields [][]int
}

func keysOf(t reflect.Type) (k keys) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			k.names, k.fields = append(k.names, name), append(k.fields, field.Index)
		}
	}
	return k
}

func hasKeys(t reflect.Type) bool { return t.NumField() > 0 && t.Field(0).Tag.Get("yaml") != "" }

func (r *reader) mapping(n *yaml.Node, into reflect.Value, path, what string, merges int) {
	keys := keysOf(into.Type())
	if n.Kind != yaml.MappingNode {
		r.faultAt(n.Line, "%s needs lines of the form \"key: value\", with the keys %s", what, strings.Join(keys.names, ", "))
		return
	}
	for pair := range slices.Chunk(n.Content, 2) { // Merged keys first, so that the others win.
		if pair[0].ShortTag() == "!!merge" {
			r.merge(pair[1], into, path, what, merges+1)
		}
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(pair[0].Value)), "-", "_")
		switch i := slices.Index(keys.names, key); {
		case pair[0].ShortTag() == "!!merge":
		case i < 0:
			r.values++
			r.faultAt(pair[0].Line, "unknown key %q in %s; %s", pair[0].Value, what, suggest(key, keys.names))
		case seen[key] != 0:
			r.values++
			r.faultAt(pair[0].Line, "%s is given twice, here and on line %d; remove one, or start a new entry with \"- \"", key, seen[key])
		default:
			seen[key] = pair[0].Line
			r.read(pair[1], into.FieldByIndex(keys.fields[i]), strings.TrimPrefix(path+"."+key, "."), key)
		}
	}
}

func (r *reader) merge(n *yaml.Node, into reflect.Value, path, what string, depth int) {
	const deepest = 8
	switch r.values++; {
	case r.values > maxValues || depth > deepest:
		r.values = maxValues + 1
		r.faultAt(n.Line, "merge keys nest more than %d deep or make too many values; write the values out", deepest)
	case n.Kind == yaml.AliasNode:
		r.merge(n.Alias, into, path, what, depth+1)
	case n.Kind == yaml.SequenceNode:
		for _, item := range slices.Backward(n.Content) {
			r.merge(item, into, path, what, depth)
		}
	default:
		r.mapping(n, into, path, what, depth)
	}
}
