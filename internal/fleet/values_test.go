package fleet

import (
	"encoding"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"
)

// readBack checks that a value is written as text that is read as the same value.
func readBack[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](t *testing.T, text string) (value T, accepted bool) {
	if P(&value).UnmarshalText([]byte(text)) != nil {
		return value, false
	}
	written := func(v T) string {
		if m, ok := any(v).(encoding.TextMarshaler); ok {
			text, _ := m.MarshalText()
			return string(text)
		}
		return fmt.Sprint(v)
	}
	var again T
	if err := P(&again).UnmarshalText([]byte(written(value))); err != nil || written(again) != written(value) {
		t.Errorf("the %T %q is written as %q, and then read as %q, %v", value, text, written(value), written(again), err)
	}
	return value, true
}

// wantProduct checks a value against a number times its unit, in exact arithmetic.
func wantProduct(t *testing.T, text, unit string, scale, got int64) {
	number, ok := strings.CutSuffix(text, unit)
	if !ok || len(number) > 15 {
		return
	}
	want, ok := new(big.Rat).SetString(strings.Join(strings.Fields(number), ""))
	if !ok {
		t.Errorf("%q is read as %d, though %q is no number", text, got, number)
	} else if want.Mul(want, big.NewRat(scale, 1)); want.IsInt() && want.Cmp(big.NewRat(1<<50, 1)) < 0 && want.Cmp(big.NewRat(got, 1)) != 0 {
		t.Errorf("%q is read as %d, want %s", text, got, want.RatString())
	}
}

func FuzzScalars(f *testing.F) {
	for _, text := range []string{
		"1.5GiB", "4.1MB", "512m", "4.1Mbit", "10 Gbps", "1h30m", "1.5d", "1h2d", "-150000d", "2.5%", "10.1.2.3/8", "::ffff:1.2.3.4", "[::1]:080",
		"https://Cdn.test:443/a%2Fb", "http://[fe80::1%25eth0]/", "*.cdn.test:8443", "23:00-05:00 Europe/Paris", "2:00-02:00", "00:00-24:00", "repprob:eviction=lru:headroom=8",
	} {
		f.Add(text)
	}
	now := time.Date(2027, 3, 28, 1, 30, 0, 0, time.UTC) // Europe's clocks have just jumped.
	f.Fuzz(func(t *testing.T, text string) {
		if size, ok := readBack[Size](t, text); ok {
			wantProduct(t, text, "MB", 1e6, int64(size))
		}
		if rate, ok := readBack[Rate](t, text); ok {
			wantProduct(t, text, "Mbit", 1e6, int64(rate))
		}
		if duration, ok := readBack[Duration](t, text); ok {
			wantProduct(t, text, "d", 86400, int64(time.Duration(duration).Round(time.Second)/time.Second))
		}
		if window, ok := readBack[Window](t, text); ok {
			if opens, closes := window.Around(now); !closes.After(now) || opens.Sub(now) > day+time.Hour || closes.Sub(opens) > day+time.Hour {
				t.Errorf("%q is open from %v until %v", text, opens, closes)
			}
		}
		if origin, ok := readBack[Origin](t, text); ok {
			if rest, below := origin.below(string(origin) + "a/b?c"); !below || rest != "a/b?c" {
				t.Errorf("below %q lies %q, %v", origin, rest, below)
			}
		}
		readBack[Share](t, text)
		readBack[Prefix](t, text)
		readBack[Address](t, text)
		readBack[Alias](t, text)
		readBack[HostPattern](t, text)
		readBack[Caching](t, text)
	})
}
