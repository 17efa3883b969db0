package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// settings are what a user wrote after a scheduler's name. The scheduler asks for each
// that it has.
type settings struct {
	given map[string]string
	used  []string // Each as key=value, defaults too.
	known []string
	fault error
}

// parseChoice reads "name:key=value:...". Letter case matters only in the name of a pool
// or user, which follows a dot.
func parseChoice(choice string) (name string, s *settings, err error) {
	s = &settings{given: map[string]string{}}
	for i, part := range strings.Split(choice, ":") {
		key, value, paired := strings.Cut(part, "=")
		key, owner, dotted := strings.Cut(key, ".")
		if key = strings.ToLower(strings.TrimSpace(key)); dotted {
			key += "." + strings.TrimSpace(owner)
		}
		switch _, twice := s.given[key]; {
		case i == 0 && !paired:
			name = key
		case !paired:
			return "", nil, fmt.Errorf("%q is no setting; write a scheduler as in hfsp:preempt=wait:samples=3", part)
		case twice:
			return "", nil, fmt.Errorf("%s is set twice in %q; keep one", key, choice)
		default:
			s.given[key] = strings.ToLower(strings.TrimSpace(value))
		}
	}
	return cmp.Or(name, Default), s, nil
}

// take returns a setting's text, or its default, and notes it as used.
func (s *settings) take(key, otherwise string) string {
	text, given := s.given[key]
	if !given {
		text = otherwise
	}
	delete(s.given, key)
	s.used = append(s.used, key+"="+text)
	return text
}

func (s *settings) refuse(key, text, fix string, args ...any) {
	s.fault = cmp.Or(s.fault, fmt.Errorf("%s=%s: %s", key, text, fmt.Sprintf(fix, args...)))
}

func (s *settings) within(key, text string, low, high float64) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= low && value <= high) {
		s.refuse(key, text, "write a number from %v to %v", low, high)
		return low
	}
	return value
}

func (s *settings) number(key string, otherwise, low, high float64) float64 {
	s.known = append(s.known, key)
	return s.within(key, s.take(key, fmt.Sprint(otherwise)), low, high)
}

func (s *settings) count(key string, otherwise, low, high int) int {
	s.known = append(s.known, key)
	text := s.take(key, strconv.Itoa(otherwise))
	value, err := strconv.Atoi(text)
	if err != nil || value < low || value > high {
		s.refuse(key, text, "write a whole number from %d to %d", low, high)
		return low
	}
	return value
}

// seconds reads a time such as 500ms, 3s, 3 or 2m.
func (s *settings) seconds(key, otherwise string) float64 {
	s.known = append(s.known, key)
	text := s.take(key, otherwise)
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := map[string]float64{"ms": 1e-3, "": 1, "s": 1, "m": 60, "h": 3600}[text[len(digits):]]
	value, err := strconv.ParseFloat(digits, 64)
	if value *= unit; err != nil || unit == 0 || value < 0 || value > 24*3600 {
		s.refuse(key, text, "write a time from 0 to 24h, as in 500ms, 3s or 2m")
	}
	return value
}

// choice returns one of some words, by default the first.
func (s *settings) choice(key string, words ...string) string {
	s.known = append(s.known, key)
	word := s.take(key, words[0])
	if !slices.Contains(words, word) {
		s.refuse(key, word, "use one of %s", strings.Join(words, ", "))
	}
	return word
}

// each returns the settings key.NAME, by name.
func (s *settings) each(key string, low, high float64) map[string]float64 {
	s.known = append(s.known, key+".NAME")
	values := map[string]float64{}
	for _, full := range slices.Sorted(maps.Keys(s.given)) {
		if name, ok := strings.CutPrefix(full, key+"."); ok {
			values[name] = s.within(full, s.take(full, ""), low, high)
		}
	}
	return values
}

// shares is each for parts of the slots, and also returns their sum.
func (s *settings) shares(key string) (values map[string]float64, sum float64) {
	values = s.each(key, 0, 1)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if sum += values[name]; sum > 1+1e-9 {
			s.refuse(key+"."+name, fmt.Sprint(values[name]), "the shares come to more than all the slots; keep their sum within 1")
		}
	}
	return values, sum
}

func (s *settings) check(name string) error {
	if unknown := slices.Sorted(maps.Keys(s.given)); len(unknown) > 0 {
		return fmt.Errorf("%s has no setting %q; it has %s", name, unknown[0], cmp.Or(strings.Join(s.known, ", "), "none"))
	} else if s.fault != nil {
		return fmt.Errorf("%s:%w", name, s.fault)
	}
	return nil
}
