/** Returns a URL's host in the form that a socket takes, in which an IPv6 address has no brackets. */
export function socketHostOf(hostname: string): string {
  return hostname.replace(/^\[|\]$/g, '');
}
