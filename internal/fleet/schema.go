package fleet

import (
	"encoding"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns a JSON Schema of the fleet file, for editors. It knows the keys, in
// their usual spelling, and the form of their values. Only Parse knows how they fit together.
//
// The library can also derive a schema from a type, but by its json tags, which hide the secrets.
func Schema() *jsonschema.Schema {
	s := schemaOf(reflect.TypeFor[Fleet]())
	s.Schema, s.Title = "http://json-schema.org/draft-07/schema#", "ViPeeR fleet file" // The draft that every editor reads.
	s.Properties["version"].Enum = []any{FormatVersion}
	return s
}

var requiredKeys = map[reflect.Type][]string{
	reflect.TypeFor[Fleet]():       {"services", "nodes"},
	reflect.TypeFor[Service]():     {"name", "origins"},
	reflect.TypeFor[Node]():        {"name", "roles"},
	reflect.TypeFor[Link]():        {"between"},
	reflect.TypeFor[Disk]():        {"dir", "size"},
	reflect.TypeFor[Certificate](): {"cert", "key"},
	reflect.TypeFor[Rule]():        {"path"},
}

// schemaOf follows reader.read, case by case.
func schemaOf(t reflect.Type) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s := scalarSchema(reflect.Zero(t).Interface()); s != nil {
		return s
	}
	switch kind := t.Kind(); {
	case kind == reflect.Struct && hasKeys(t):
		keys := keysOf(t)
		s := &jsonschema.Schema{
			Type: "object", Required: requiredKeys[t], Properties: map[string]*jsonschema.Schema{}, PropertyOrder: keys.names,
			AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		}
		for i, name := range keys.names {
			s.Properties[name] = schemaOf(t.FieldByIndex(keys.fields[i]).Type)
		}
		return s
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case kind == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case kind == reflect.Slice: // A list of one needs no brackets.
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "array", Items: schemaOf(t.Elem())}, schemaOf(t.Elem())}}
	case kind == reflect.String: // YAML takes a name such as 2027 for a number.
		return &jsonschema.Schema{Types: []string{"string", "number"}}
	case kind == reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case kind == reflect.Int:
		return &jsonschema.Schema{Type: "integer"}
	case kind == reflect.Float64:
		return &jsonschema.Schema{Type: "number"}
	}
	panic(fmt.Sprintf("the fleet file has a value of type %v, which has no schema", t))
}

// scalarSchema describes the types that have a form of their own. It is nil for others.
func scalarSchema(value any) *jsonschema.Schema {
	const number = `\d+(\.\d+)?`
	text := func(description, pattern string, examples ...any) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "string", Description: description, Pattern: pattern, Examples: examples}
	}
	switch value.(type) {
	case Role:
		return choice(Edge, Core, PoP, Tracker, Planner, Worker)
	case Transport:
		return choice(QUIC, TLS)
	case Eviction:
		return choice(ByValue, LRU)
	case Size:
		return text("A size, with its unit.", `^`+number+` *([KMGTPkmgtp][Ii]?[Bb]?|[Bb])$`, "256MiB", "2TB")
	case Rate:
		return text("Bits a second.", `^`+number+` *[KMGTkmgt]?(bit(/s)?|bps)$`, "100Mbit", "10Gbit")
	case Duration:
		s := text("A time, with its unit.", `^(0|(`+number+` *(ns|us|µs|ms|s|m|h) *)+|`+number+` *d)$`, "500ms", "1h30m", "7d")
		s.Type, s.Types, s.Minimum, s.Maximum = "", []string{"string", "integer"}, new(0.0), new(0.0) // Zero needs no unit.
		return s
	case Share:
		s := text("From 0 to 1, or a percentage.", `^`+number+` *%?$`, 0.25, "1%")
		s.Type, s.Types, s.Minimum, s.Maximum = "", []string{"string", "number"}, new(0.0), new(1.0)
		return s
	case Address:
		return text("A host and a port.", `:\d{1,5}$`, "192.0.2.1:80", "[2001:db8::1]:80")
	case Origin:
		return text("The URL of a folder.", `^https?://[^?#]+$`, "https://cdn.example.net/video/")
	case Prefix:
		return text("An IP address, or a prefix.", `^[0-9A-Fa-f:.]+(/\d{1,3})?$`, "198.51.100.0/24", "2001:db8::/32")
	case Window:
		return text("Hours of the day, in UTC or with a zone.", "", "02:00-06:00", "01:00-07:00 Europe/Paris", "always")
	case Secret:
		s := text("Text in which ${env:NAME} and ${file:PATH} stand for what they hold.", "")
		s.Type, s.Types = "", []string{"string", "number"}
		return s
	}
	return nil
}

func choice[T ~string](values ...T) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		s.Enum = append(s.Enum, string(value))
	}
	return s
}
