#pragma once

#include <string_view>

// The page of `popinspect size --html`. size_page.cpp puts its JSON between these two.
namespace poppack::tools {

inline constexpr std::string_view kPageBeforeData = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>popinspect size</title>
<style>
  :root { color-scheme: light dark; --paper: #fff; --ink: #15181d; --faint: #59616d;
          --outer: 74%; --inner: 87%; --hatch: #0002 }
  @media (prefers-color-scheme: dark) {
    :root { --paper: #15181d; --ink: #f0f2f5; --faint: #a3abb8;
            --outer: 19%; --inner: 28%; --hatch: #fff2 }
  }
  * { box-sizing: border-box }
  body { margin: 0; padding: 12px; height: 100vh; display: flex; flex-direction: column; gap: 8px;
         font: 13px/18px system-ui, sans-serif; background: var(--paper); color: var(--ink) }
  h1 { margin: 0; font-size: 16px; overflow-wrap: anywhere }
  header, nav { display: flex; flex-wrap: wrap; gap: 4px 12px; align-items: center }
  header h1 { flex: 1 }
  main { flex: 1; min-height: 200px; display: flex; gap: 12px }
  nav button, #list span, .label { overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
  nav button { max-width: 30em }
  #map { flex: 1; position: relative; overflow: hidden }
  #list { width: min(30em, 35%); overflow-y: auto }
  #list button { display: flex; gap: 8px; width: 100%; padding: 2px 4px; border: 0; font: inherit;
                 color: inherit; background: none; text-align: left; cursor: pointer }
  #list button:hover { background: var(--hatch) }
  #list span:first-child { flex: 0 0 6em; text-align: right; color: var(--faint) }
  #details { height: 72px; margin: 0; overflow-y: auto; overflow-wrap: anywhere;
             white-space: pre-wrap }
  .cell { position: absolute; overflow: hidden; cursor: pointer;
          outline: 1px solid var(--paper); background: hsl(var(--hue) 45% var(--outer)) }
  .cell .cell { background: hsl(var(--hue) 45% var(--inner)) }
  .cell:hover { filter: brightness(1.07) }
  #map .unused { background-image:
      repeating-linear-gradient(45deg, var(--hatch) 0 3px, transparent 3px 9px) }
  .label { padding: 0 4px }
  .label:only-child { white-space: normal; overflow-wrap: anywhere }
</style>
<header>
  <h1></h1>
  <label>Group by <select id="order">
    <option value="0123">architecture</option>
    <option value="1023">file</option>
    <option value="2301">template</option>
  </select></label>
  <label>Size <select id="measure">
    <option value="stored">stored</option>
    <option value="decoded">decoded</option>
  </select></label>
  <input id="search" type="search" placeholder="Filter by name" aria-label="Filter by name">
</header>
<nav aria-label="Zoom out"></nav>
<main><div id="map"></div><div id="list"></div></main>
<p id="details"></p>
<script id="data" type="application/json">)html";

inline constexpr std::string_view kPageAfterData = R"html(</script>
<script>
"use strict";
const $ = selector => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
// A row starts with its architecture, file, template and name, as places in data.text.
const [ARCH, FILE, STORED, DECODED, UNUSED, IS_KERNEL, REGISTERS, SHARED] = [0, 1, 4, 5, 6, 7, 8, 9];
const LINE = 18, MOST_CELLS = 200, LEAST_AREA = 150;
let path;  // From the root to the node that is shown.

function humanSize(bytes) {
  const unit = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return (bytes / 1024 ** unit).toFixed(unit ? 1 : 0) + " " + ["B", "KiB", "MiB", "GiB", "TiB"][unit];
}

// Names reach the page only here, and only as text.
function add(parent, tag, text = "", className = "") {
  return parent.appendChild(
      Object.assign(document.createElement(tag), {textContent: text, className}));
}

// `levels` are the columns by which its rows are yet to be grouped.
function nodeOf(name, rows, levels) {
  const node = {name, rows, levels, stored: 0, decoded: 0, unused: 0, kernels: 0, isUsed: false};
  for (const row of rows) {
    node.stored += row[STORED];
    node.decoded += row[DECODED];
    node.unused += row[UNUSED] * row[STORED];
    node.kernels += row[IS_KERNEL];
    node.isUsed ||= !row[UNUSED];
  }
  node.size = node[$("#measure").value];
  return node;
}

// Grouped when first wanted. A level that would have one child is left out, unless it is the last.
function childrenOf(node) {
  for (let depth = 0; !node.children; ++depth) {
    if (depth == node.levels.length) return node.children = [];
    const groups = new Map();
    for (const row of node.rows) {
      const key = row[node.levels[depth]];
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(row);
    }
    const [first] = groups.keys();
    const isLast = depth + 1 == node.levels.length;
    if (groups.size == 1 && !(isLast && node.levels[depth] != FILE && data.text[first] != node.name))
      continue;
    node.children = [...groups]
        .map(([key, rows]) => nodeOf(data.text[key], rows, node.levels.slice(depth + 1)))
        .sort((a, b) => b.size - a.size);
  }
  return node.children;
}

// The first `count` children, and one node for the rest.
function firstChildren(node, count) {
  const all = childrenOf(node);
  if (all.length <= count + 1) return all;
  const children = all.slice(count);
  const rest = nodeOf(children.length + " more", children.flatMap(child => child.rows), []);
  return [...all.slice(0, count), Object.assign(rest, {children, isRest: true})];
}

// Fills strips along the shorter side, each for as long as its cells get more square.
function layOut(nodes, x, y, width, height) {
  const boxes = [];
  let left = nodes.reduce((sum, node) => sum + node.size, 0);
  for (let start = 0, end; start < nodes.length; start = end) {
    const side = Math.min(width, height), scale = width * height / left;
    const worstRatio = (sum, last) => {
      const square = (sum * scale / side) ** 2;
      return Math.max(square / (last.size * scale), nodes[start].size * scale / square);
    };
    let sum = nodes[start].size;
    for (end = start + 1; end < nodes.length; sum += nodes[end++].size) {
      if (worstRatio(sum + nodes[end].size, nodes[end]) > worstRatio(sum, nodes[end - 1])) break;
    }
    const depth = sum * scale / side, isColumn = width >= height;
    let at = 0;
    for (const node of nodes.slice(start, end)) {
      const length = side * node.size / sum;
      boxes.push(isColumn ? [node, x, y + at, depth, length] : [node, x + at, y, length, depth]);
      at += length;
    }
    if (isColumn) { x += depth; width -= depth; } else { y += depth; height -= depth; }
    left -= sum;
  }
  return boxes;
}

function describe(node) {
  const facts = [humanSize(node.stored) + " stored", humanSize(node.decoded) + " decoded"];
  if (node.kernels > 1) facts.push(node.kernels + " kernels");
  if (node.rows.length == 1) {
    const [row] = node.rows;
    if (row[REGISTERS] !== null) facts.push(row[REGISTERS] + " registers");
    if (row[SHARED] !== null) facts.push(row[SHARED] + " bytes of shared memory");
    facts.push(data.text[row[ARCH]], "in " + data.text[row[FILE]]);
  }
  if (node.unused) facts.push(`${humanSize(node.unused)} not loaded by ${data.devices} (hatched)`);
  $("#details").textContent = facts.join(", ") + "\n" + node.name;
}

function makeInteractive(element, node, zoomedPath) {
  element.onmouseover = element.onfocus = event => {
    event.stopPropagation();
    describe(node);
  };
  element.onclick = event => {
    event.stopPropagation();
    if (childrenOf(zoomedPath.at(-1)).length) show(zoomedPath);
    describe(node);
  };
}

// Draws two levels. Cells that would be too small to see are joined.
function draw(parent, node, top, width, height, outerPath) {
  const least = node.size * LEAST_AREA / (width * height);
  const large = childrenOf(node).filter(child => child.size >= least).length;
  const count = Math.min(MOST_CELLS, large || (outerPath ? 0 : MOST_CELLS));
  const nodes = firstChildren(node, count).filter(child => child.size);
  nodes.sort((a, b) => b.size - a.size);
  layOut(nodes, 0, top, width, height).forEach(([child, x, y, w, h], place) => {
    const cell = add(parent, "div", "", child.isUsed ? "cell" : "cell unused");
    for (const [side, pixels] of Object.entries({left: x, top: y, width: w, height: h}))
      cell.style[side] = pixels + "px";
    if (w > 2 * LINE && h > LINE) add(cell, "div", `${child.name}  ${humanSize(child.size)}`, "label");
    makeInteractive(cell, child, outerPath ?? [...path, child]);
    if (outerPath) return;
    cell.style.setProperty("--hue", (210 + place * 137.5) % 360);
    if (!child.isRest && w > 2 * LINE && h > 2 * LINE)
      draw(cell, child, LINE, w, h - LINE, [...path, child]);
  });
}

function show(newPath) {
  path = newPath;
  const node = path.at(-1);
  for (const part of ["nav", "#map", "#list"]) $(part).replaceChildren();
  path.forEach((one, depth) => {
    add($("nav"), "button", one.name).onclick = () => show(path.slice(0, depth + 1));
  });
  for (const child of firstChildren(node, MOST_CELLS)) {
    const line = add($("#list"), "button");
    add(line, "span", humanSize(child.size));
    add(line, "span", child.name);
    makeInteractive(line, child, [...path, child]);
  }
  describe(node);
  draw($("#map"), node, 0, $("#map").clientWidth, $("#map").clientHeight);
}

function start() {
  const sought = $("#search").value.toLowerCase();
  const matches = data.text.map(text => text.toLowerCase().includes(sought));
  const rows = data.rows.filter(row => row.slice(0, STORED).some(place => matches[place]));
  show([nodeOf("Everything", rows, [...$("#order").value].map(Number))]);
}

document.title = $("h1").textContent = data.file;
$("#order").onchange = $("#measure").onchange = $("#search").oninput = start;
onresize = () => show(path);
start();
</script>
</html>
)html";

}  // namespace poppack::tools
