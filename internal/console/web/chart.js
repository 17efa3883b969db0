import {element, shape} from "./dom.js";

const height = 150, top = 8, bottom = 20, left = 68;

// A round number that is at least as large, and whose half is round too.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find(factor => unit * factor >= value * .9999);
}

const clock = (seconds, span) => new Date(1000 * seconds).toLocaleTimeString([], {timeStyle: span > 600 ? "short" : "medium", hourCycle: "h23"});

// Makes a section a chart of some series, each a name and what it reads from a point. Its legend has the
// latest values, or those under the pointer.
export function chart(section, format, least, series) {
  const plot = shape("svg", {class: "chart", height, "aria-hidden": true}), legend = element("p", {class: "legend"});
  section.append(plot, legend);
  let points = [], span = 1, pointer;

  function draw() {
    const width = plot.clientWidth, end = points.at(-1)?.start ?? Date.now() / 1000;
    const values = series.map(([, read]) => points.map(read));
    const most = ceiling(Math.max(least, ...values.flat().filter(Number.isFinite)));
    const x = time => left + (width - left - 2) * (1 - (end - time) / span), y = value => height - bottom - (height - top - bottom) * value / most;
    const pointed = pointer === undefined ? -1 : points.findIndex(point => x(point.start) >= pointer);
    plot.replaceChildren(
      ...[0, most / 2, most].flatMap(value => [
        shape("line", {class: "grid", x1: left, x2: width, y1: y(value), y2: y(value)}),
        shape("text", {x: left - 6, y: y(value) + 4, "text-anchor": "end"}, value ? format(value) : "0"),
      ]),
      shape("text", {x: left, y: height - 3}, clock(end - span, span)),
      shape("text", {x: width, y: height - 3, "text-anchor": "end"}, clock(points[pointed]?.start ?? end, span)),
      ...pointed < 0 ? [] : [shape("line", {class: "grid", x1: x(points[pointed].start), x2: x(points[pointed].start), y1: top, y2: y(0)})],
      ...values.map((line, i) => shape("path", {class: `line series${i}`, d: line.map((value, at) =>
        Number.isFinite(value) ? `${Number.isFinite(line[at - 1]) ? "L" : "M"}${x(points[at].start).toFixed(1)} ${y(value).toFixed(1)}h0` : "").join("")})),
    );
    legend.replaceChildren(...series.map(([name], i) =>
      element("span", {class: `series${i}`}, `${name} ${Number.isFinite(values[i].at(pointed)) ? format(values[i].at(pointed)) : "–"}`)));
  }

  for (const event of ["pointermove", "pointerleave"]) {
    plot.addEventListener(event, ({clientX}) => {
      pointer = event === "pointermove" ? clientX - plot.getBoundingClientRect().left : undefined;
      draw();
    });
  }
  return (newPoints, newSpan) => {
    [points, span] = [newPoints, newSpan];
    draw();
  };
}
