// Builds elements. Results reach the page only as text nodes and attribute values.

export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** `h("p.muted", {title}, "text")`. The attributes are optional, and false children are dropped. */
function builder(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    return fill(create(tag), { class: classes.join(" ") || null, ...attributes }, rest);
  };
}
export const h = builder((tag) => document.createElement(tag));
export const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

export function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const overflows = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight)
      target.setAttribute("tabindex", "0");
  }
});

/** Lets the keyboard reach the element if it turns out to scroll. */
export function scrollable(element) {
  overflows.observe(element);
  return element;
}
