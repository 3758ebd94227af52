// The address after "#" holds all that is shown, so that any view can be linked to.

export const address = () => new URLSearchParams(location.hash.slice(1));
export const linkTo = (values) => `#${new URLSearchParams(values)}`;

export function remember(values) {
  const next = address();
  for (const [name, value] of Object.entries(values)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  history.replaceState(history.state, "", `#${next}`);
  dispatchEvent(new Event("remembered"));
}

export const chosen = (name) => (address().get(name) ?? "").split(",").filter(Boolean);
