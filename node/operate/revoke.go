package operate

import (
	"context"
	"math/rand/v2"
)

// A list of revocations is signed and whole, so it needs no log and no order: it goes
// from any node that has it to any that has an older one, here and over the links.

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

// keepRevocations fetches a newer list whenever a report shows one.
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
