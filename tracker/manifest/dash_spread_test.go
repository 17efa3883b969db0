package manifest

import (
	"fmt"
	"strings"
	"testing"
)

const steered = `⟦→<ContentSteering defaultServiceLocation="a" queryBeforeStart="false">https://t/steer?x&amp;y</ContentSteering>⟧`

// edges writes the BaseURLs of toThree for a path. The format gets ID and priority.
func edges(format, path string) (markup string) {
	for i, e := range toThree().Edges {
		markup += "<BaseURL" + fmt.Sprintf(format, e.ID, i+1) + ">" + e.URL + path + "</BaseURL>"
	}
	return markup
}

const named = ` serviceLocation="%s" dvb:priority="%d"`

func dvbMPD(parts ...string) string {
	return `<MPD xmlns:dvb="d">` + strings.Join(parts, "") + "</MPD>"
}
func added(markup string) string { return "⟦→" + markup + "⟧" }
func repWithID(id, markup string) string {
	return `<Representation id="` + id + `">` + markup + "</Representation>"
}

func TestEveryEdgeIsOfferedInAnMPD(t *testing.T) {
	for name, scenario := range map[string]string{
		"relative media": dvbMPD(added(edges(named, "/vod/film/")), relative, steered),
		"live update, with no patches to undo it": `<MPD type="dynamic">` + added(edges(named+` xmlns:dvb="`+dvbNamespace+`"`, "/vod/film/")) +
			"⟦<PatchLocation>p</PatchLocation>→⟧" + relative + steered + "</MPD>",
		"attributes are copied": dvbMPD(`⟦<BaseURL x='"'>http://o/media/</BaseURL>→`+edges(named+` x='"'`, "/vod/")+"⟧", relative, steered),
		"the lowest BaseURL lists the edges": dvbMPD(added(baseURL("https://a/vod/film/")), inSet(
			repWithID("1", "⟦"+baseURL("v.mp4")+"→"+edges(named, "/vod/film/v.mp4")+"⟧")+
				repWithID("2", "<Label/>"+added(edges(named, "/vod/film/"))+template("x"))), steered),
		"absolute segments become relative": dvbMPD(added(edges(named, "/vod/film/")), inRep(
			`<SegmentList><SegmentURL media="1"/><SegmentURL media="⟦http://p/media/2?a→../../live/2?a⟧"/></SegmentList>`), steered),
		"absolute segments get a base": dvbMPD(inRep(added(edges(named, "/"))+template("⟦http://o/media/$Time%05d$→vod/$Time%05d$⟧")), steered),
		"the origin's name stays above ours": dvbMPD(`<BaseURL serviceLocation="o">⟦/media/→https://a/vod/⟧</BaseURL><Period>`,
			added(edges(named, "/vod/")), "<AdaptationSet>", rep(template("x")), "</AdaptationSet></Period>", steered),
		"or after them": dvbMPD(inRep(added(edges(named, "/vod/v"))+
			`<BaseURL⟦→ dvb:priority="4"⟧ serviceLocation="o">⟦/media/v→https://a/vod/v⟧</BaseURL>`), steered),
		"a foreign sibling is ranked": dvbMPD("⟦"+baseURL("/media/")+"→"+edges(named, "/vod/")+"⟧",
			`<BaseURL⟦→ dvb:priority="4"⟧>http://f/</BaseURL>`, relative, steered),
		"levels with one id do not share names": dvbMPD(inSet(repWithID("1", "⟦"+baseURL("/media/1")+"→"+edges(named, "/vod/1")+"⟧")),
			inSet(repWithID("1", "⟦"+baseURL("/media/2")+"→"+edges(` dvb:priority="%[2]d"`, "/vod/2")+"⟧")), steered),
		"nothing of ours": dvbMPD(baseURL("http://f/"), "<PatchLocation>p</PatchLocation>", relative),
		"the origin steers": dvbMPD(`<BaseURL serviceLocation="x">⟦http://o/media/→https://a/vod/⟧</BaseURL>`,
			`<BaseURL serviceLocation="y">http://f/</BaseURL>`, relative, `<ContentSteering>⟦/steer→http://o/steer⟧</ContentSteering>`),
	} {
		t.Run(name, func(t *testing.T) { wantScenario(t, scenario, toThree()) })
	}
}

func TestEdgesNeedNoSteeringServer(t *testing.T) {
	m := toThree()
	m.Steering, m.Public = "", "https://a/vod/film/m.mpd"
	wantScenario(t, dvbMPD(added(edges(named, "/vod/film/")), "⟦<PatchLocation>p</PatchLocation>→⟧", relative), m)
}

func TestForeignSchemeDoesNotFollowTheEdge(t *testing.T) {
	m := toThree()
	m.URL, m.Public = "https://f/m.mpd", "https://a/vod/m.mpd"
	wantScenario(t, mpdOf(added(baseURL("https://f/")), inRep(template("//g/x"))), m)
}

func TestSecondBaseOnTheEdgesGetsNamesOfItsOwn(t *testing.T) {
	out, err := Rewrite([]byte(mpdOf(baseURL("/media/1/"), baseURL("/media/2/"), relative)), toThree())
	for _, name := range []string{"a", "b", "c", "a~2", "b~2", "c~2"} {
		if strings.Count(string(out), ` serviceLocation="`+name+`"`) != 1 {
			t.Errorf("want one BaseURL named %s; got %s and error %v", name, out, err)
		}
	}
}
