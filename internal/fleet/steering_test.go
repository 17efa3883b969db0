package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheKeysForSteeringAreChecked(t *testing.T) {
	for _, c := range []struct{ top, service, node, want string }{
		{top: "steering_interval: 1500ms", want: "f.yaml:1: players take steering_interval in whole seconds"},
		{top: "steering_interval: 0s", want: "f.yaml:1: players take"},
		{node: "region: [FR]", want: "f.yaml:3: nothing says which viewers"},
		{top: "geofeed: g.csv", node: `region: [" "]`, want: "f.yaml:3: a region is empty"},
		{service: "carry_query: [tok], ignore_query: ['*']", want: "f.yaml:2: tok is carried but would not reach the origin"},
		{service: "carry_query: [_HLS_msn]", want: "cannot be carried"},
		{service: "carry_query: ['a=b']", want: "is no query parameter"},
		{service: "path: /.vipeer/_query/", want: "are the nodes' own"},
		{service: "fallback: 'http://127.0.0.1:1'", want: "would redirect to itself"},
	} {
		text := fmt.Sprintf("%s\nservices: [{name: vod, origins: ['http://o.test'], %s}]\n"+
			"nodes: [{name: a, roles: [edge, pop, tracker], http: '127.0.0.1:1', %s}]", c.top, c.service, c.node)
		if _, err := Parse("f.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
