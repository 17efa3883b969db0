package workload

import "strings"

// An object's text becomes its path, folder by folder. A byte that a URL cannot
// hold, or that a server would interpret, is written as "~" and two letters from
// a to p, and an empty folder as "~" alone:
//
//	/vod/my film/../7.m4s    ~/vod/my~cafilm/~co./7.m4s
//
// Percent signs would not do: nodes refuse ".." however it is escaped, and the
// digits would be taken for the number of a segment.

// longestName keeps a path, at three bytes for one, within the limit of a name.
const longestName = 2048

func pathOf(text string) string { return eachFolder(text, escape) }

// textOf undoes pathOf.
func textOf(path string) string { return eachFolder(path, unescape) }

func eachFolder(path string, change func(string) string) string {
	folders := strings.Split(path, "/")
	for i, folder := range folders {
		folders[i] = change(folder)
	}
	return strings.Join(folders, "/")
}

func escape(text string) string {
	if text == "" {
		return "~"
	}
	escaped := make([]byte, 0, 64)
	for i, c := range []byte(text) {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.' && i > 0 {
			escaped = append(escaped, c)
		} else {
			escaped = append(escaped, '~', 'a'+c>>4, 'a'+c&15)
		}
	}
	return string(escaped)
}

func unescape(folder string) string {
	text := make([]byte, 0, 64)
	for i := 0; i < len(folder); i++ {
		if c := folder[i]; c != '~' {
			text = append(text, c)
		} else if i += 2; i < len(folder) {
			text = append(text, (folder[i-1]-'a')<<4|(folder[i]-'a'))
		}
	}
	return string(text)
}
