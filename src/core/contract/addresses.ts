// Tells public IP addresses from private and other special ones.
import ipaddr from 'ipaddr.js';
import { type AddressRange, firstAddressOf, isInRange, lastAddressOf } from './host-rules.js';
import type { Address } from './hosts.js';

/** This is the only part of IPv6 that is allocated for global unicast. */
const GLOBAL_IPV6: AddressRange = { first: ipaddr.parse('2000::'), bits: 3 };
/** These are in public space. But the first reaches a machine's platform service on Azure, and the second GKE's Services. */
const CLOUD_RANGES: readonly AddressRange[] = [
  { first: ipaddr.parse('168.63.129.16'), bits: 32 },
  { first: ipaddr.parse('34.118.224.0'), bits: 20 },
];

/** The widest non-public range in use is fc00::/7. */
const MIN_PRIVATE_PREFIX_BITS = 7;

/** ipaddr.js knows the special ranges: private, loopback, link-local, shared, multicast, translated and reserved. */
export function isPublicAddress(address: Address): boolean {
  if (address.range() !== 'unicast') return false;
  if (address.kind() === 'ipv6') return isInRange(address, GLOBAL_IPV6);
  return !CLOUD_RANGES.some((range) => isInRange(address, range));
}

/** Whether the range lies wholly within one non-public range. 0.0.0.0/0 doesn't, though it has private addresses. */
export function isWithinPrivateRange(range: AddressRange): boolean {
  // Both ends of a wider range can be special by chance, with public addresses between them.
  if (range.bits < MIN_PRIVATE_PREFIX_BITS) return false;
  const first = firstAddressOf(range);
  const last = lastAddressOf(range);
  return !isPublicAddress(first) && !isPublicAddress(last) && first.range() === last.range();
}
