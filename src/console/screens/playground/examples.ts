// The code with which the playground starts in each core language.

const EXAMPLES = new Map([
  [
    'python',
    `from math import isqrt

def is_prime(n):
    divisors = range(2, isqrt(n) + 1)
    return all(n % d for d in divisors)

print([n for n in range(2, 50) if is_prime(n)])
`,
  ],
  ['javascript', 'const squares = [1, 2, 3, 4].map((n) => n * n);\nconsole.log(squares);\n'],
  ['typescript', 'const squares: number[] = [1, 2, 3, 4].map((n) => n * n);\nconsole.log(squares);\n'],
  ['bash', 'echo "Hello from $(uname -s), as user $(id -u)"\n'],
  ['c', '#include <stdio.h>\n\nint main(void) {\n    puts("Hello");\n}\n'],
  ['cpp', '#include <iostream>\n\nint main() {\n    std::cout << "Hello\\n";\n}\n'],
  ['go', 'package main\n\nimport "fmt"\n\nfunc main() {\n\tfmt.Println("Hello")\n}\n'],
  [
    'java',
    'public class Main {\n    public static void main(String[] args) {\n        System.out.println("Hello");\n    }\n}\n',
  ],
  ['rust', 'fn main() {\n    println!("Hello");\n}\n'],
]);

export function exampleFor(language: string): string {
  return EXAMPLES.get(language) ?? '';
}
