// The view, kept in the URL's fragment so that it survives a reload and can be shared.

const address = {
  read: () => Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
  write(fields) {
    // A notebook's frame has no URL of its own.
    if (window !== top) return;
    const kept = Object.entries({ ...this.read(), ...fields }).filter(([, value]) => value);
    const fragment = new URLSearchParams(kept).toString();
    if (fragment !== location.hash.slice(1)) {
      history.replaceState(null, "", fragment ? `#${fragment}` : location.href.split("#")[0]);
    }
  },
};
