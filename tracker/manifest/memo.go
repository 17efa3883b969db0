package manifest

import "strings"

// A folderMemo remembers how the folder of the last reference was respelled. Other
// files there go the same way, so a long list costs one decision.
type folderMemo struct {
	from, to string
	known    bool
}

// respell returns what to write for ref, if it is in that folder.
func (f *folderMemo) respell(ref string) (string, bool) {
	folder, ok := folderOf(ref)
	switch {
	case !ok || !f.known || folder != f.from:
		return "", false
	case f.to == f.from:
		return ref, true
	}
	return f.to + ref[len(folder):], true
}

// add notes that ref became url, which may be the same.
func (f *folderMemo) add(ref, url string) {
	from, ok := folderOf(ref)
	if to, alike := folderOf(url); ok && alike && ref[len(from):] == url[len(to):] {
		*f = folderMemo{from, to, true}
	}
}

// folderOf returns what precedes the file name in ref; false if it ends in none.
func folderOf(ref string) (string, bool) {
	name, end, colon := 0, 0, false
	for ; end < len(ref) && ref[end] != '?' && ref[end] != '#'; end++ {
		switch ref[end] {
		case '/':
			name, colon = end+1, false
		case ':':
			colon = true
		}
	}
	return ref[:name], name < end && ref[name] != '.' && !colon && !strings.HasSuffix(ref[:name], "//")
}
