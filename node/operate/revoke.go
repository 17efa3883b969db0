package operate

import (
	"context"
	"math/rand/v2"
)

// Lists of revocations are signed and only ever add up, so they need no log and no order:
// they go from any node that has them to any that lacks some, here and over the links.

// A RevokeRequest holds the authority's list of revocations, an X.509 CRL.
type RevokeRequest struct {
	List []byte `json:"list"`
}

// A RevokeResult says which nodes have confirmed that a list is in force.
type RevokeResult struct {
	Nodes []Outcome `json:"nodes"`
}

// Revoke puts a list in force here, and wherever the control plane reaches.
func (a *Agent) Revoke(ctx context.Context, request RevokeRequest) (*RevokeResult, error) {
	if err := a.Keys.Adopt(request.List); err != nil {
		return nil, BadRequestf("%w", err)
	}
	answers, _ := a.askAll(ctx, question{Revoke: request.List}, answerTime) // Links spread it too.
	answers[a.Self] = answer{}
	return &RevokeResult{a.outcomes(answers)}, nil
}

// Revoke is Agent.Revoke.
func (c *Client) Revoke(ctx context.Context, request RevokeRequest) (*RevokeResult, error) {
	return Call[RevokeResult](ctx, c, "revoke", request)
}

// Revocations are the lists that a node holds, as X.509 CRLs one after the other.
type Revocations struct {
	Lists []byte `json:"lists"`
}

// Revocations returns those of the node that is called.
func (c *Client) Revocations(ctx context.Context) (*Revocations, error) {
	return Call[Revocations](ctx, c, "revocations", nil)
}

// keepRevocations fetches another node's lists whenever its report shows that they have more.
func (a *Agent) keepRevocations() {
	for a.pause(reportPeriod(a.Fleet())) {
		var ahead []string
		_, known := a.Keys.Revocations()
		for name, r := range a.fresh() {
			if r.Keys.Revocations > known {
				ahead = append(ahead, name)
			}
		}
		if len(ahead) == 0 {
			continue
		}
		// At random, so that a node that only claims to have one holds nobody up.
		r, err := a.ask(a.ctx, ahead[rand.N(len(ahead))], question{Revocations: true}, answerTime)
		if err == nil {
			err = a.Keys.Adopt(r.Revocations)
		}
		if err != nil {
			a.Log.Debug("fetching the revocations", "error", err)
		}
	}
}
