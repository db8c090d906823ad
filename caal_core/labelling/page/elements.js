// Building the page. Users' data enters it only as text, or in a frame that runs no scripts.
// widget.py joins the scripts of this folder into one module, so they share their names.

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bb1", "#b8ab00", "#7f4f24", "#e7298a"];
const LONG_CELL = 24; // characters; a longer cell takes the whole width
const MAX_MARKS = 2000; // highlighted words in one cell

const colour = (i) => COLOURS[i] ?? `hsl(${(i * 137.5) % 360} 55% 50%)`;
const count = (n) => n.toLocaleString("en");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const note = (text) => element("p", { className: "caal-note" }, text);

// An answer's name after a dot of its class's colour. A skip has no colour.
function badge(name, hue) {
  const node = element("span", { className: "caal-badge", title: name }, name);
  if (hue !== null) node.style.setProperty("--class", colour(hue));
  return node;
}

// The text in pieces, with each of the words marked wherever a word begins with it, in any case.
function marked(text, words) {
  if (!words.length) return [text];
  const spellings = words.flatMap((word) => [word.normalize("NFC"), word.normalize("NFD")]);
  const literal = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const any = spellings.sort((a, b) => b.length - a.length).map(literal).join("|");
  const pieces = text.split(new RegExp(`(?<![\\p{LC}\\p{N}])(${any})`, "iu"), 2 * MAX_MARKS);
  const rest = text.slice(pieces.reduce((length, piece) => length + piece.length, 0));
  return [...pieces.map((piece, i) => (i % 2 ? element("mark", {}, piece) : piece)), rest];
}

function rowElement({ fields, image, html, text }, words) {
  if (fields) {
    const field = ([name, value]) =>
      element("div", { className: /^title$/i.test(name) ? "caal-long caal-lead" : value.length > LONG_CELL ? "caal-long" : "" },
        element("dt", {}, name), element("dd", { dir: "auto" }, ...marked(value, words)));
    return element("dl", {}, ...fields.map(field));
  }
  if (image) return element("img", { src: image, alt: "The row to label" });
  if (html === undefined) return element("p", { className: "caal-text", dir: "auto" }, ...marked(text, words));
  const frame = element("iframe", { sandbox: "allow-same-origin", srcdoc: html, title: "The row to label" });
  frame.onload = () => (frame.style.height = `${frame.contentDocument.documentElement.scrollHeight}px`);
  return frame;
}
