package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vipeer-cdn/vipeer/internal/ccn"
	"github.com/vipeer-cdn/vipeer/internal/fleet"
	"github.com/vipeer-cdn/vipeer/internal/httpcache"
	"github.com/vipeer-cdn/vipeer/internal/plan"
	"github.com/vipeer-cdn/vipeer/internal/rendezvous"
)

const (
	// A series of segments is measured by so many of them.
	samples                 = 16
	mostKinds, mostPrefixes = 256, 64
)

// A ReadRequest asks what a title holds. Those of its files that are missing or live are left out.
type ReadRequest struct {
	Folder string   `json:"folder"`
	Files  []string `json:"files"`
}

// Contents has a PoP read a title. The result has no nodes.
func (a *Agent) Contents(ctx context.Context, request ReadRequest) (*plan.Title, error) {
	var readers rendezvous.Set
	present := a.present()
	for _, n := range a.Fleet().With(fleet.PoP) {
		if present[n.Name] {
			readers.Add(n.Name, 1)
		}
	}
	if readers.Len() == 0 {
		return nil, ErrNoReader
	}
	r, err := a.ask(ctx, readers.Pick(request.Folder), question{Read: &request}, 4*ccn.DefaultLifetime)
	if r.Refused {
		err = fmt.Errorf("%w: %w", ErrNoTitle, err)
	}
	return r.Title, err
}

// These say that no title can be read, and that one is missing or live.
var (
	ErrNoReader = errors.New("no PoP is running, so the titles cannot be read")
	ErrNoTitle  = errors.New("there is no title on demand")
)

// objectsOf returns all that some files of a title name, and the video bitrate of each that has one.
func (a *Agent) objectsOf(ctx context.Context, folder string, files []string, optional bool) (all title, found []string, err error) {
	namer, seen := newNamer(a.Fleet()), map[ccn.Name]bool{}
	all.video = map[ccn.Name]int64{}
	for _, file := range files {
		var t title
		top, fault := namer.names.Of("", folder+file)
		if fault == nil {
			t, fault = a.readTitle(ctx, top)
		}
		if _, refused := errors.AsType[badRequest](fault); fault != nil && (!optional || !refused) {
			return all, nil, fault
		} else if err = cmp.Or(err, fault); fault != nil {
			continue
		}
		found = append(found, file)
		maps.Copy(all.video, t.video)
		for _, name := range t.names {
			if !seen[name] {
				seen[name], all.names = true, append(all.names, name)
			}
		}
	}
	if len(found) > 0 {
		err = nil
	} else if len(files) > 1 {
		err = fmt.Errorf("none of %s is there: %w", strings.Join(files, ", "), err)
	}
	return all, found, err
}

// within leaves out the video of other bitrates.
func (t title) within(bitrates [2]int64) []ccn.Name {
	return slices.DeleteFunc(slices.Clone(t.names), func(name ccn.Name) bool {
		rate := t.video[name]
		return rate > 0 && (rate < bitrates[0] || rate > bitrates[1])
	})
}

func (a *Agent) readContents(ctx context.Context, request ReadRequest) (*plan.Title, error) {
	if a.Forwarder == nil {
		return nil, errNoVideo
	}
	all, files, err := a.objectsOf(ctx, request.Folder, request.Files, true)
	if err != nil {
		return nil, err
	}
	rates := slices.Compact(slices.Sorted(maps.Values(all.video)))
	t := &plan.Title{Folder: request.Folder, Files: files}
	t.Bitrates = a.Fleet().Planning.Bitrates(rates)
	if len(all.names) == len(files) && !slices.ContainsFunc(all.names, func(name ccn.Name) bool { return httpcache.IsMedia(name, "") }) {
		return nil, BadRequestf("its files name no media")
	}
	names, series := all.within(t.Bitrates), map[[2]uint64][]ccn.Name{}
	for _, name := range names {
		key := [2]uint64{name.Kind(), uint64(all.video[name])}
		t.Kinds, t.Prefixes, series[key] = append(t.Kinds, name.Kind()), append(t.Prefixes, name.Folder()), append(series[key], name)
	}
	slices.Sort(t.Kinds)
	if t.Kinds = slices.Compact(t.Kinds); len(t.Kinds) > mostKinds {
		t.Kinds, series = nil, map[[2]uint64][]ccn.Name{}
		for _, name := range names {
			key := [2]uint64{0, uint64(all.video[name])}
			series[key] = append(series[key], name)
		}
	}
	slices.Sort(t.Prefixes)
	if t.Prefixes = outermost(t.Prefixes); len(t.Prefixes) > mostPrefixes {
		return nil, fmt.Errorf("its objects lie in more than %d folders, which is the limit", mostPrefixes)
	}
	var viewed float64
	for key, names := range series {
		bytes, err := a.measure(ctx, names)
		if err != nil {
			return nil, err
		}
		if t.Bytes += bytes; key[1] > 0 {
			bytes /= int64(len(rates)) // A viewer takes one rendition.
		}
		viewed += float64(bytes)
	}
	t.ViewBytes = int64(plan.Watched * viewed)
	return t, nil
}

// outermost drops those of some sorted folders that lie in another.
func outermost(folders []string) (kept []string) {
	for _, folder := range folders {
		if len(kept) == 0 || !strings.HasPrefix(folder, kept[len(kept)-1]) {
			kept = append(kept, folder)
		}
	}
	return kept
}

// measure returns the size of a series of objects, from the lengths of a few.
func (a *Agent) measure(ctx context.Context, names []ccn.Name) (int64, error) {
	taken, sum := min(len(names), samples), int64(0)
	for i := range taken {
		name := names[(2*i+1)*len(names)/(2*taken)]
		length, err := a.lengthOf(name)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return 0, fmt.Errorf("%s: %w", a.publicPath(name), err)
		}
		sum += length
	}
	return sum * int64(len(names)) / int64(taken), nil
}

// lengthOf asks the origin with HEAD, unless the store knows.
func (a *Agent) lengthOf(name ccn.Name) (int64, error) {
	if o, _ := a.Forwarder.Store.Find(name, ""); o != nil && o.Head.Status == http.StatusOK && o.Head.Length >= 0 && o.Head.Fresh(time.Now()) {
		return o.Head.Length, nil
	} else if httpcache.FormatOf(name) != httpcache.NoManifest {
		return 0, nil // It has just been read, and counts for little.
	}
	in := interest(name)
	in.Method = http.MethodHead
	answer, err := a.Forwarder.Express(&in)
	if err != nil {
		return 0, err
	}
	switch answer.Close(); {
	case answer.Head.Status != http.StatusOK || answer.Head.Length < 0:
		return 0, fmt.Errorf("the origin answers HEAD with %d, or without a length", answer.Head.Status)
	case httpcache.ForbidsSharing(answer.Head.Header) != "":
		return 0, errors.New("the origin says that it is not for a shared cache")
	}
	return answer.Head.Length, nil
}
