// Reads manifests with video.js's parsers, which share no code with ViPeeR.
// Takes a JSON list of {text, url} and prints a list of {fetches, error}.
const fs = require("fs");
const mpd = require("mpd-parser");
const m3u8 = require("m3u8-parser");

const range = r => (r ? `${r.offset}+${r.length}` : "");

function readMPD(text, url) {
  // A live stream is read a minute after it began, so that its list is short and fixed.
  const began = Date.parse(/availabilityStartTime="([^"]*)"/.exec(text)?.[1]) || 0;
  const { representationInfo } = mpd.inheritAttributes(mpd.stringToMpdXml(text), { manifestUri: url, NOW: began + 60e3 });
  return mpd.toPlaylists(representationInfo).flatMap(({ attributes, segments, sidx }) => {
    const all = segments ? (sidx ? [sidx] : segments) : [{ resolvedUri: attributes.baseUrl }];
    // Where an MPD names no segment, the parser guesses the base. It also rounds some
    // durations up to a last segment of no length.
    return all
      .filter((s, i) => i === 0 || !(s.duration < 1e-6))
      .flatMap(s => [s.map, s])
      .filter(s => s?.resolvedUri && s.resolvedUri !== url && !s.resolvedUri.endsWith("/"))
      .map(s => ({ url: s.resolvedUri, guessed: s.uri === "" && !s.byterange && !s.duration, detail: `${attributes.id} ${s.duration} ${range(s.byterange)}` }));
  });
}

function readPlaylist(text, url) {
  const parser = new m3u8.Parser({ uri: url });
  parser.push(text + "\n");
  parser.end();
  const { segments = [], preloadSegment, playlists = [], iFramePlaylists = [], mediaGroups = {} } = parser.manifest;
  const renditions = Object.values(mediaGroups).flatMap(Object.values).flatMap(Object.values);
  return [...segments, preloadSegment]
    .flatMap(s => (s ? [s.key, s.map, ...(s.parts ?? []), ...(s.preloadHints ?? []), s] : []))
    .concat(playlists, iFramePlaylists, renditions)
    .filter(s => s?.uri)
    .map(s => ({ url: new URL(s.uri, url).href, detail: `${s.attributes?.BANDWIDTH} ${s.language} ${s.duration} ${range(s.byterange)}` }));
}

function read({ text, url }) {
  try {
    return { fetches: text.includes("#EXTM3U") ? readPlaylist(text, url) : readMPD(text, url) };
  } catch (e) {
    return { error: e.message };
  }
}

process.stdout.write(JSON.stringify(JSON.parse(fs.readFileSync(0, "utf8")).map(read)));
