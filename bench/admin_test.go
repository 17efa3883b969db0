//go:build linux

package main

import "testing"

func TestCounterIsSummedOverItsLabels(t *testing.T) {
	const metrics = `# TYPE bytes_total counter
bytes_total{face="a } b"} 1.5e+09
bytes_total{face="c"} 500 1700000000
bytes_total 1
bytes_total_other 9
`
	if got, err := sumCounter(metrics, "bytes_total"); got != 1_500_000_501 || err != nil {
		t.Errorf("sum = %v, %v; want 1500000501", got, err)
	}
	_, err := sumCounter(metrics, "bytes")
	wantError(t, err, "has no bytes")
}
