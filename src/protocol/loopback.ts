const LOOPBACK: RegExp = /^(localhost|\[?::1]?|127(\.(25[0-5]|(2[0-4]|1\d|[1-9])?\d)){3})$/;

/** Only by its spelling: a name that may resolve to anything is not. */
export function isLoopback(host: string): boolean {
  return LOOPBACK.test(host);
}
