package manifest

import "strings"

// An hlsRewrite collects the edits to one playlist.
type hlsRewrite struct {
	*budget
	playlist
	move  Move
	edits []edit

	// The variables as the origin gave them, and as the player gets them.
	given, moved variables
	multivariant bool
	memo         folderMemo
	pathways     pathways
}

// rewriteHLS returns nil if src needs no change. Edges run it for every reload of
// a live playlist, so one whose URLs are all right costs a scan and little else.
func rewriteHLS(src string, m Move, work *budget) ([]byte, error) {
	r := &hlsRewrite{budget: work, playlist: playlist(src), move: m}
	spreads := m.spreads()
	for l := range r.lines {
		if l.tag == tagDefine {
			r.define(l)
		}
		r.eachURL(l, func(role role, where span) {
			if ref, changed := r.moveURL(role, r.raw(where)); changed {
				r.edits = append(r.edits, edit{where, ref})
			}
		})
		if spreads {
			r.pathways.note(r.playlist, l)
		}
	}
	if spreads {
		r.addPathways()
	}
	if err := r.err(); err != nil || len(r.edits) == 0 {
		return nil, err
	}
	return spliceAll(src, r.edits), nil
}

// define also moves a value that is an origin's URL, if other playlists may import
// it. When they are rewritten, it is out of sight.
func (r *hlsRewrite) define(l line) {
	if r.given == nil && r.spend(len(r.playlist)) {
		r.given, r.multivariant = variables{}, strings.Contains(string(r.playlist), tagVariant)
	}
	if !r.spend(len(r.move.Public)) {
		return
	}
	r.given.define(r.playlist, l, r.move.Public)
	r.moved.define(r.playlist, l, r.move.Public)
	where, _ := r.attribute(l, "VALUE")
	name, value := r.get(l, "NAME"), r.raw(where)
	if !r.multivariant || name == "" || !isAbsolute(value) {
		return
	}
	url := r.move.atEdge(value)
	if url == value { // It may be the origin's own folder, less the final slash.
		url = strings.TrimSuffix(r.move.atEdge(value+"/"), "/")
	}
	if url != value {
		url = quotable(url)
		r.edits, r.moved[name] = append(r.edits, edit{where, url}), url
	}
}

// moveURL returns what to write for ref, if it does not lead to the right place.
func (r *hlsRewrite) moveURL(role role, ref string) (string, bool) {
	if role == roleReport {
		return r.respell(ref, r.move.atTracker)
	}
	if role == roleKey && r.move.KeyMark != "" {
		return r.markKey(ref)
	}
	if strings.Contains(ref, "{$") {
		return r.respell(ref, r.move.atEdge)
	}
	if url, ok := r.memo.respell(ref); ok {
		return url, url != ref && r.spend(len(url))
	}
	url, changed := r.respell(ref, r.move.atEdge)
	r.memo.add(ref, url)
	return url, changed
}

func (r *hlsRewrite) markKey(ref string) (string, bool) {
	url, changed := r.respell(ref, r.move.atEdge)
	whole := r.given.expand(ref, r.budget)
	resource, fragment := cutBefore(url, '#')
	if target := Resolve(r.move.URL, whole); hidesItsHost(whole) || !r.move.onEdge(r.move.atEdge(target)) {
		return url, changed
	} else if strings.Contains(target, "?") {
		return resource + "&" + r.move.KeyMark + fragment, true
	}
	return resource + "?" + r.move.KeyMark + fragment, true
}

// respell returns a reference that leads to place(u) where ref led to u. It keeps
// as many of its variables as it can, since they may differ between viewers.
func (r *hlsRewrite) respell(ref string, place func(string) string) (string, bool) {
	whole := r.given.expand(ref, r.budget)
	if !r.spend(len(r.move.URL)+len(whole)) || hidesItsHost(whole) {
		return ref, false
	}
	target := place(Resolve(r.move.URL, whole))
	if Resolve(r.move.Public, r.moved.expand(ref, r.budget)) == target {
		return ref, false
	}
	for done, rest := "", ref; r.spend(len(target) + len(ref)); {
		before, name, after := cutVariable(rest)
		if name == "" {
			break
		}
		if url := place(Resolve(r.move.URL, done+rest)); r.moved.expand(url, r.budget) == target {
			return quotable(url), true
		}
		done, rest = done+before+r.given.expand("{$"+name+"}", r.budget), after
	}
	return quotable(target), true
}

// hidesItsHost reports whether ref starts with a variable of unknown value, so
// that it may or may not be absolute.
func hidesItsHost(ref string) bool { return strings.HasPrefix(ref, "{$") }

// quotable makes url safe between quotes, for which HLS has no escape of its own.
func quotable(url string) string { return strings.ReplaceAll(url, `"`, "%22") }
