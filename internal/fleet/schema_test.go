package fleet_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/vipeer-cdn/vipeer/internal/fleet"
)

// validator reads the schema back from its text, as an editor does.
func validator(t *testing.T) func(text []byte) error {
	t.Helper()
	var schema jsonschema.Schema
	text, err := json.Marshal(fleet.Schema())
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(text []byte) error {
		var document any
		if err := yaml.Unmarshal(text, &document); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(document)
	}
}

func TestTheSchemaTakesEveryFleetFileOfTheRepository(t *testing.T) {
	validate := validator(t)
	for _, pattern := range []string{"starter.yaml", "../../examples/*.yaml", "../../deploy/*/fleet.yaml"} {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Errorf("no file is %s", pattern)
		}
		for _, file := range files {
			text, _ := os.ReadFile(file)
			if !strings.Contains(string(text), "\nservices:") && !strings.HasPrefix(string(text), "services:") {
				continue // An experiment.
			}
			f, err := fleet.Parse(file, text)
			if err != nil {
				t.Fatal(err)
			}
			full, _ := fleet.Format(f)
			if asWritten, inFull := validate(text), validate(full); asWritten != nil || inFull != nil {
				t.Errorf("%s: %v; with its defaults: %v", file, asWritten, inFull)
			}
		}
	}
}

func TestTheSchemaAgreesWithTheReader(t *testing.T) {
	const valid = `
version: 1
home_grace: 0
control: 127.0.0.1:4222
planning: {window: "01:00-07:00 Europe/Paris", retention: 7d, every: 1h30m, rate: 2Gbit}
services:
  - name: 2027
    origins: https://cdn.example.net/
    origin_headers: {X-Key: "${env:KEY}"}
    rules: [{path: /licence/, rewrite: false}]
nodes:
  - &first {name: a, roles: [pop, edge, planner], http: "[::1]:80", peer: 127.0.0.1:1, ram: 512m, clients: 10.0.0.0/8}
  - {<<: *first, name: b, http: 127.0.0.1:81, peer: 127.0.0.1:2, clients: [], disks: [{dir: /a, size: 1.5TB}]}
links: [{between: [a, b], cost: 1.5, loss: 1%, transport: tls}]
`
	validate := validator(t)
	if _, err := fleet.Parse("", []byte(valid)); err != nil || validate([]byte(valid)) != nil {
		t.Fatalf("the reader says %v, and the schema %v", err, validate([]byte(valid)))
	}
	for right, wrong := range map[string]string{
		"home_grace": "home_grce", "origin_headers": "origin_header", "ram:": "memory:", "dir:": "path:", "retention": "keep",
		"version: 1": "version: 2", "grace: 0": "grace: 5", "512m": "512", "7d": "a week", "2Gbit": "2GB", "1%": "2", "1.5,": "far,",
		"pop, edge": "pop, egde", "tls": "tcp", "[::1]:80": "::1]", "https://cdn": "cdn", "10.0.0.0/8": "home", "false": "never",
		"name: 2027\n    ": "", ", size: 1.5TB": "",
	} {
		text := []byte(strings.Replace(valid, right, wrong, 1))
		if _, err := fleet.Parse("", text); err == nil || validate(text) == nil {
			t.Errorf("with %q for %q, the reader says %v, and the schema %v", wrong, right, err, validate(text))
		}
	}
}
