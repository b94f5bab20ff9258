// localStorage, which a browser may refuse to a file.

export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(`backtrail:${key}`));
  } catch {
    return null;
  }
}

/** Says whether it was kept. */
export function remember(key, value) {
  try {
    localStorage.setItem(`backtrail:${key}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
