// Where the reader is. All of it is in the URL, as in `#/search?user=ada&q=tea`, so that a reload and Back work.

export function here() {
  const [, screen = "", query] = location.hash.match(/^#\/([\w-]*)\??(.*)/) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), screen };
}

export function queryOf(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

export function href({ screen, ...values }) {
  const query = queryOf(values);
  return `#/${screen}${query && "?"}${query}`;
}

export const isOneMemory = (place) => Boolean(place.user || place.shared);

/** A link to another screen of the same memory. */
export function linkTo(screen, values) {
  const { tenant, user, shared, project } = here();
  return href({ screen, tenant, user, shared, project, ...values });
}

/** A link to this screen, with some values changed. */
export const linkWith = (values) => href({ ...here(), ...values });

/** Follows a link, even one to this very place. */
export function go(link) {
  if (link === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = link;
}

/** Changes the URL without a step in the history or a new screen. */
export const rewrite = (link) => history.replaceState(history.state, "", link);
