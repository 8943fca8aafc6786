import { describe, it } from 'vitest';
import { hintCodes } from '../../support/client.js';
import { allOutputOf, useToolchains } from './toolchains.js';

const server = useToolchains();

/** The volatile variable keeps the optimiser from turning the recursion into a loop. */
const IN_C = `#include <stdio.h>
long descend(long n) { volatile long kept = n; if (n > 0) descend(n - 1); return kept; }
int main(void) { long n; if (scanf("%ld", &n) == 1) printf("%ld\\n", descend(n)); }`;

/** Each program reads a number, recurses that deep, and prints it. */
const PROGRAMS = {
  c: IN_C,
  cpp: IN_C,
  rust: `fn descend(n: u64) -> u64 { if n == 0 { 0 } else { std::hint::black_box(descend(n - 1)) + 1 } }
fn main() { println!("{}", descend(std::io::read_to_string(std::io::stdin()).unwrap().trim().parse().unwrap())); }`,
  java: `public class Main { static long descend(long n) { return n == 0 ? 0 : descend(n - 1) + 1; }
public static void main(String[] args) { System.out.println(descend(new java.util.Scanner(System.in).nextLong())); } }`,
  go: `package main\nimport "fmt"\nfunc descend(n int) int { if n == 0 { return 0 }; return descend(n-1) + 1 }
func main() { var n int; fmt.Scan(&n); fmt.Println(descend(n)) }`,
};
const ENDLESS = '1000000000000\n';

describe.each(Object.entries(PROGRAMS))('%s', (language, code) => {
  it.concurrent('recurses a million calls deep', async ({ expect }) => {
    const execution = await server.client.run({ language, code, stdin: '1000000\n' });
    expect(execution, allOutputOf(execution)).toMatchObject({ status: 'succeeded', stdout: '1000000\n' });
  });

  it.concurrent('says that an endless recursion overran its stack', async ({ expect }) => {
    // Go's stacks are in its heap. Only with this much memory does it reach its own limit before the kernel stops it.
    const limits = { timeoutMs: 60_000, memoryMb: language === 'go' ? 2048 : undefined };
    const execution = await server.client.run({ language, code, stdin: ENDLESS, limits });
    expect(execution.status, allOutputOf(execution).slice(0, 500)).toBe('failed');
    expect(hintCodes(execution)).toContain('stack_overflow');
  });
});
