// The only way that anything enters the document. A string always becomes text, never markup.

export const byId = (id) => document.getElementById(id);

/** A description of an element: `h("td.number", "3 m")`. Children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, className: classes.join(" "), children };
}

/** The same, for an element that selects a track when it is tapped. */
export const ofTrack = (id, description) => ({ ...description, track: String(id) });

/** Change only what differs, so that scrolling, taps and open lists survive ten updates a second. */
export function fill(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child != null && child !== false);
  wanted.forEach((child, index) => {
    const old = parent.childNodes[index];
    const node = patched(old, child);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patched(old, child) {
  if (typeof child !== "object") {
    return old?.nodeType === Node.TEXT_NODE && old.data === String(child) ? old : document.createTextNode(child);
  }
  const node = old?.localName === child.tag ? old : document.createElement(child.tag);
  if (node.className !== child.className) node.className = child.className;
  if (child.track) node.dataset.track = child.track;
  else delete node.dataset.track;
  if (child.span) node.colSpan = child.span;
  else node.removeAttribute("colspan");
  fill(node, child.children);
  return node;
}
