package fleet

import _ "embed" // For Starter.

// Starter is a fleet file to begin with.
//
//go:embed starter.yaml
var Starter []byte

// SingleName is the name of the node in such a fleet as Single makes.
const SingleName = "vipeer"

// Single returns the text of the fleet in which one node is edge, PoP and tracker.
func Single(service Service, state string, node Node) ([]byte, error) {
	node.Name, node.Roles = SingleName, []Role{Edge, PoP, Tracker}
	service.Name, service.Path = "default", "/"
	return Format(&Fleet{
		Version: FormatVersion, State: state, Nodes: []Node{node},
		Services: []Service{service},
	})
}
