package manifest

import "strings"

// Resolve applies RFC 3986 to strings without escaping or unescaping anything.
//
// net/url cannot do this: it takes the %05 in $Number%05d$ for an escape,
// rejects a lone %, and escapes the braces of HLS variables.
func Resolve(base, ref string) string {
	b, u := splitURL(base), splitURL(ref)
	switch { // RFC 3986, section 5.2.2.
	case u.scheme != "":
	case u.authority != "":
		u.scheme = b.scheme
	case u.path == "":
		if u.query == "" {
			u.query = b.query
		}
		return b.scheme + b.authority + b.path + u.query + u.fragment
	default:
		u.scheme, u.authority = b.scheme, b.authority
		if u.path[0] != '/' {
			u.path = b.folder() + u.path
		}
	}
	return u.scheme + u.authority + removeDots(u.path) + u.query + u.fragment
}

// urlParts keeps each part with its delimiter, which tells an empty part from
// an absent one:
//
//	http:  //host:80  /a/b  ?q     #f
//	scheme authority  path  query  fragment
type urlParts struct {
	scheme, authority, path, query, fragment string
}

func splitURL(s string) urlParts {
	var u urlParts
	s, u.fragment = cutBefore(s, '#')
	s, u.query = cutBefore(s, '?')
	if isAbsolute(s) {
		end := strings.IndexByte(s, ':') + 1
		u.scheme, s = s[:end], s[end:]
	}
	if rest, ok := strings.CutPrefix(s, "//"); ok {
		host, path := cutBefore(rest, '/')
		u.authority, s = s[:len("//")+len(host)], path
	}
	u.path = s
	return u
}

func isScheme(s string) bool {
	for i := range len(s) {
		if c := s[i]; !isLetter(c) && (i == 0 || !isDigit(c) && c != '+' && c != '-' && c != '.') {
			return false
		}
	}
	return s != ""
}

func isAbsolute(ref string) bool {
	name, rest := cutBefore(ref, ':')
	return rest != "" && isScheme(name)
}

// folder returns what a relative path is appended to (section 5.2.3).
func (u urlParts) folder() string {
	if u.authority != "" && u.path == "" {
		return "/"
	}
	return u.path[:strings.LastIndexByte(u.path, '/')+1]
}

// removeDots follows section 5.2.4. path.Clean would also drop empty segments
// and the final slash, and so name another object.
func removeDots(path string) string {
	if !strings.HasPrefix(path, ".") && !strings.Contains(path, "/.") {
		return path
	}
	rest, rooted := strings.CutPrefix(path, "/")
	segments := strings.Split(rest, "/")
	if last := segments[len(segments)-1]; last == "." || last == ".." {
		segments = append(segments, "")
	}
	kept := segments[:0]
	for _, segment := range segments {
		switch segment {
		case ".":
		case "..":
			kept = kept[:max(len(kept)-1, 0)]
		default:
			kept = append(kept, segment)
		}
	}
	if rooted {
		return "/" + strings.Join(kept, "/")
	}
	return strings.Join(kept, "/")
}

// relativeTo returns a relative path that leads from base to url. Both are on one host.
func relativeTo(base, url string) string {
	u := splitURL(url)
	folder, path := splitURL(base).folder(), u.path
	shared := 0
	for i := 0; i < min(len(folder), len(path)) && folder[i] == path[i]; i++ {
		if folder[i] == '/' {
			shared = i + 1
		}
	}
	path = strings.Repeat("../", strings.Count(folder[shared:], "/")) + path[shared:]
	if first, _ := cutBefore(path, '/'); first == "" || strings.Contains(first, ":") {
		path = "./" + path
	}
	return path + u.query + u.fragment
}
