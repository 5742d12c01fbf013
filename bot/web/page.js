// Makes the copy buttons work, and keeps a page current for as long as the server marks it live.
// The page is changed in place, so that the focus, typed text, open folds and scrolling all stay.
"use strict";
const GAP_MS = 2000;
const main = document.querySelector("main");

// navigator.clipboard exists only under HTTPS and on localhost.
main.addEventListener("click", async ({target}) => {
  if (!target.matches("button.copy"))
    return;
  const block = target.parentNode.querySelector("pre");
  getSelection().selectAllChildren(block);
  const copied = document.execCommand("copy") ||
    await navigator.clipboard?.writeText(block.textContent).then(() => true, () => false);
  target.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => { target.textContent = "Copy"; }, GAP_MS);
});

// A link, or a row or card with one, must never turn into one that leads elsewhere.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE)
    return node.nodeName;
  const link = node.matches("tr, article") ? node.querySelector("a") : node;
  return [node.nodeName, node.id, link?.getAttribute("href")].join(" ");
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name))
      continue;
    if (value === null)
      old.removeAttribute(name);
    else
      old.setAttribute(name, value);
  }
}

// Moving a node would take its focus, so those that are out of order are made anew.
function patchChildren(old, fresh) {
  const left = [...old.childNodes];
  const keys = left.map(keyOf);
  let next = 0;
  for (const child of [...fresh.childNodes]) {
    const found = keys.indexOf(keyOf(child), next);
    const holdsFocus = node => node.contains(document.activeElement);
    if (found < 0 || (!child.firstChild && left.slice(next, found).some(holdsFocus))) {
      old.insertBefore(child, left[next] ?? null);
      continue;
    }
    left.slice(next, found).forEach(node => node.remove());
    patch(left[found], child);
    next = found + 1;
  }
  left.slice(next).forEach(node => node.remove());
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh))
    return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  patchAttributes(old, fresh);
  patchChildren(old, fresh);
}

async function update() {
  const reply = await fetch(location.href, {signal: AbortSignal.timeout?.(30000)});
  if (!reply.ok)
    throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const focused = document.activeElement;
  patch(main, page.querySelector("main"));
  if (!focused.isConnected)
    [...document.links].find(link => link.href === focused.href)?.focus({preventScroll: true});
  document.title = page.title;
}

async function tick() {
  const stale = document.getElementById("stale");
  try {
    if (!document.hidden)
      await update();
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  }
  follow();
}

function follow() {
  if (main.hasAttribute("data-live"))
    setTimeout(tick, GAP_MS);
}

follow();
