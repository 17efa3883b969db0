package replication

// A FillMode is where a node may fetch a planned title from. Each allows what those before it do.
type FillMode uint8

// The modes.
const (
	FromNowhere FillMode = iota
	FromPeers
	FromAnywhere
)

// Filling is how a node stands to a planned title that it lacks.
type Filling struct {
	Self  string
	Nodes []string // That keep it, in the plan's order.
	// The window is Open, and perhaps more than half over. A node that is Warming began empty.
	Open, Late, Warming bool
	Reaches, Holds      func(node string) bool
}

// Mode lets one node fetch a title from the origin, and the others from that one.
func (f Filling) Mode() FillMode {
	first, held := "", false
	for _, node := range f.Nodes {
		if node == f.Self || f.Reaches(node) {
			if held = held || f.Holds(node); first == "" {
				first = node
			}
		}
	}
	switch {
	case f.Open && (held || first == f.Self || f.Late):
		return FromAnywhere
	case f.Warming && (held || !f.Open):
		return FromPeers
	}
	return FromNowhere
}
