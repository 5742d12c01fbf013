// Keeps a page current for as long as the server marks it live. Only the sections that changed are
// replaced, and never one in which the reader is typing or has selected text.
"use strict";
const GAP_MS = 2000;
const main = document.querySelector("main");
const served = new WeakMap([...main.children].map(part => [part, part.outerHTML]));

function inUse(part) {
  const selection = getSelection();
  return part.querySelector("form:focus-within") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
}

function replace(old, part) {
  served.set(part, part.outerHTML);
  const left = old.querySelector(".scroll")?.scrollLeft;
  old.replaceWith(part);
  part.querySelector(".scroll")?.scrollTo(left, 0);
}

// A page always has the same sections, some of them empty. Returns whether to go on.
async function update() {
  const reply = await fetch(location.href, {signal: AbortSignal.timeout?.(30000)});
  if (!reply.ok)
    throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = page.querySelector("main");
  let behind = false;
  [...fresh.children].forEach((part, place) => {
    const old = main.children[place];
    if (served.get(old) === part.outerHTML)
      return;
    if (inUse(old))
      behind = true;
    else
      replace(old, part);
  });
  document.title = page.title;
  return behind || fresh.hasAttribute("data-live");
}

async function tick() {
  const stale = document.getElementById("stale");
  try {
    if (!document.hidden)
      main.toggleAttribute("data-live", await update());
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  if (main.hasAttribute("data-live"))
    setTimeout(tick, GAP_MS);
}

setTimeout(tick, GAP_MS);
