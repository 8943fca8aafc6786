// The test programs of the languages that have a build.
import { GREETING, type Programs } from './programs.js';

const inScala = (body: string) => `object Main {\n  def main(args: Array[String]): Unit = {\n${body}\n  }\n}`;
const inD = (body: string) => `import std.stdio;\nvoid main(string[] args) {\n${body}\n}`;
const inErlang = (body: string) => `-module(main).\n-export([main/1]).\nmain(_Args) ->\n${body}.`;

export const COMPILED: Record<string, Programs> = {
  csharp: {
    echoes: `using System;\nclass Program { static void Main(string[] args) { Console.WriteLine("${GREETING}");
foreach (var a in args) Console.WriteLine($"[{a}]");
while (Console.ReadLine() is string l) Console.WriteLine($"<{l}>"); } }`,
    malformed: ['int n = missing;', /main\.cs\(1,9\): error CS0103/],
    crashes: ['Console.WriteLine("before");\nthrow new Exception("broken");', /broken.*main\.cs:line 2/s],
    loops: 'Console.WriteLine("before"); while (true) {}',
    hoards: "var all = new List<string>(); while (true) all.Add(new string('x', 100000));",
    recurses: 'int F(int n) => n == 0 ? 0 : 1 + F(n - 1);\nConsole.WriteLine(F(int.Parse(Console.ReadLine())));',
    stack: 'limited',
    lacks: ['using Newtonsoft.Json;\nConsole.WriteLine();', 'Newtonsoft'],
    asWritten: {
      'top-level statements, records and LINQ': `using System.Text.Json;
var all = JsonSerializer.Deserialize<Point[]>("""[{"X":40},{"X":2}]""");
System.Security.Cryptography.SHA256.HashData([1]);
string? text = await Task.Run(() => all.Sum(p => p.X).ToString("N0", new System.Globalization.CultureInfo("de-DE")));
Console.WriteLine(text);\nrecord Point(int X);`,
      'a second file': {
        code: 'namespace Demo { public class Solution { public static void Main() => Console.WriteLine(Lib.Answer); } }',
        files: { 'src/Lib.cs': 'static class Lib { public const int Answer = 42; }' },
      },
    },
  },
  kotlin: {
    echoes: `fun main(args: Array<String>) { println("${GREETING}"); args.forEach { println("[$it]") }
generateSequence(::readLine).forEach { println("<$it>") } }`,
    malformed: ['fun main() { missing }', /Main\.kt:1.*unresolved reference/],
    crashes: ['fun main() { println("before")\nerror("broken") }', /broken.*Main\.kt:2/s],
    loops: 'fun main() { println("before"); while (true) {} }',
    hoards: 'fun main() { val all = mutableListOf<LongArray>(); while (true) all.add(LongArray(10000)) }',
    recurses: 'fun f(n: Int): Int = if (n == 0) 0 else 1 + f(n - 1)\nfun main() = println(f(readln().toInt()))',
    stack: 'limited',
    lacks: ['import com.google.gson.Gson\nfun main() {}', 'com.google.gson.Gson'],
    asWritten: {
      'a long package name and coroutines': `package ${'example.'.repeat(10)}demo\nimport kotlinx.coroutines.*
fun main() = runBlocking { println(async { delay(1); 42 }.await()) }`,
      'an object': 'object Solution { @JvmStatic fun main(args: Array<String>) { println(42) } }',
      'a second file with a main of its own': {
        code: 'fun main() = println(lib.ANSWER)',
        files: { 'Lib.kt': 'package lib\nconst val ANSWER = 42\nfun main() {}' },
      },
    },
  },
  scala: {
    echoes: inScala(`println("${GREETING}"); args.foreach(a => println(s"[$a]"))
scala.io.Source.stdin.getLines().foreach(l => println(s"<$l>"))`),
    malformed: [inScala('missing'), /Main\.scala:3.*Not found: missing/s],
    crashes: [inScala('println("before"); sys.error("broken")'), /broken.*Main\.scala:3/s],
    loops: inScala('println("before"); while (true) {}'),
    hoards: inScala('var all = List[Array[Long]](); while (true) all ::= new Array[Long](10000)'),
    recurses: inScala('def f(n: Int): Int = if (n == 0) 0 else 1 + f(n - 1)\nprintln(f(scala.io.StdIn.readInt()))'),
    stack: 'limited',
    lacks: ['import cats.effect.IO\n@main def run() = ()', 'cats.effect.IO'],
    asWritten: {
      'an App of any name': 'package demo\nobject Solution extends App { println(42) }',
      'a @main method': '@main def answer(): Unit =\n  println(42)',
    },
  },
  swift: {
    echoes: `print("${GREETING}")\nfor a in CommandLine.arguments.dropFirst() { print("[\\(a)]") }
while let l = readLine() { print("<\\(l)>") }`,
    malformed: ['print(missing)', /main\.swift:1.*cannot find 'missing'/],
    crashes: ['print("before")\nfatalError("broken")', /main\.swift:2: Fatal error: broken/],
    loops: 'import Glibc\nprint("before")\nwhile true { sleep(1) }',
    hoards: 'var all = [[Int]]()\nwhile all.count >= 0 { all.append([Int](repeating: all.count + 1, count: 100000)) }',
    recurses: `var last = 0\n@inline(never) func f(_ n: Int) { if n > 0 { f(n - 1); last = max(last, n) } }
f(Int(readLine()!)!)\nprint(last)`,
    stack: 'limited',
    lacks: ['import UIKit', 'UIKit'],
    asWritten: {
      Foundation: 'import Foundation\nprint(String(format: "%.0f", sqrt(1764.0)))',
      'a type marked @main': '@main\nstruct App { static func main() async { print(await Task { 42 }.value) } }',
      assertions: 'var n = 0\nassert({ n = 42; return true }())\nprint(n)',
    },
  },
  dart: {
    echoes: `import 'dart:io';\nvoid main(List<String> args) { print('${GREETING}'); for (final a in args) print('[$a]');
for (String? l; (l = stdin.readLineSync()) != null;) print('<$l>'); }`,
    malformed: ['void main() { missing; }', /main\.dart:1.*Undefined name/],
    crashes: ["void main() { print('before');\nthrow 'broken'; }", /broken.*main\.dart:2/s],
    loops: "void main() { print('before'); while (true) {} }",
    hoards: 'void main() { final all = []; while (true) all.add(List.filled(100000, 1)); }',
    recurses: `import 'dart:io';\nint f(int n) => n == 0 ? 0 : 1 + f(n - 1);
void main() => print(f(int.parse(stdin.readLineSync()!)));`,
    stack: 'fixed',
    lacks: ["import 'package:http/http.dart';\nvoid main() {}", 'http'],
    asWritten: {
      assertions: 'void main() { try { assert(false); } on AssertionError { print(42); } }',
      isolates: "import 'dart:isolate';\nFuture<void> main() async => print(await Isolate.run(() => 42));",
    },
  },
  haskell: {
    echoes: `import System.Environment\nmain = do\n  putStrLn "${GREETING}"
  getArgs >>= mapM_ (\\a -> putStrLn ("[" ++ a ++ "]"))\n  interact (unlines . map (\\l -> "<" ++ l ++ ">") . lines)`,
    malformed: ['main = missing', /Main\.hs:1.*not in scope/s],
    crashes: ['main = putStrLn "before" >> error "broken"', /broken.*Main\.hs:1/s],
    loops: 'main = putStrLn "before" >> print (until (< 0) (+ 1) (0 :: Integer))',
    hoards: `import qualified Data.ByteString as B\ngo all = let b = B.replicate 1000000 (fromIntegral (length all)) in
  b \`seq\` if length all < 0 then mapM_ B.putStr all else go (b : all)\nmain = go []`,
    recurses: 'f :: Int -> Int\nf 0 = 0\nf n = 1 + f (n - 1)\nmain = readLn >>= print . f',
    stack: 'limited',
    lacks: ['import Data.Aeson\nmain = return ()', 'Data.Aeson'],
    asWritten: {
      'a module header and libraries': {
        code: 'module Main (main) where\nimport qualified Data.Map as M\nimport Control.Monad.State\nimport Lib\nmain :: IO ()\nmain = print (evalState get (M.fromList [(1, answer)] M.! 1))',
        files: { 'Lib.hs': 'module Lib where\nanswer :: Int\nanswer = 42' },
      },
    },
  },
  ocaml: {
    echoes: `let () = print_endline "${GREETING}"; Array.iteri (fun i a -> if i > 0 then Printf.printf "[%s]\\n" a) Sys.argv;
List.iter (Printf.printf "<%s>\\n") (In_channel.input_lines stdin)`,
    malformed: ['let () = missing', /main\.ml", line 1.*Unbound value/s],
    crashes: ['let () = print_string "before\\n"; failwith "broken"', /Failure\("broken"\)/],
    loops: 'let () = print_endline "before"; while true do () done',
    hoards: "let all = ref []\nlet () = while true do all := Bytes.make 1000000 'x' :: !all done",
    recurses: 'let rec f n = if n = 0 then 0 else 1 + f (n - 1)\nlet () = Printf.printf "%d\\n" (f (read_int ()))',
    stack: 'limited',
    lacks: ['open Core', 'Core'],
    asWritten: {
      'Str and a second file': {
        code: 'let () = print_endline (Str.global_replace (Str.regexp "x") "" Lib.text)',
        files: { 'lib.ml': 'let text = "4x2"', 'lib.mli': 'val text : string' },
      },
    },
  },
  erlang: {
    echoes: `main(Args) -> io:format("~ts~n", ["${GREETING}"]), [io:format("[~ts]~n", [A]) || A <- Args], echo().
echo() -> case io:get_line("") of eof -> ok; L -> io:format("<~ts>~n", [string:chomp(L)]), echo() end.`,
    malformed: [inErlang('Missing'), /main\.erl:4.*variable 'Missing' is unbound/],
    crashes: [inErlang('io:format("before~n"), error(broken)'), /broken.*main\.erl, line 4/s],
    loops: inErlang('io:format("before~n"), (fun Loop() -> Loop() end)()'),
    hoards: inErlang('[binary:copy(<<"x">>, 1000000 + N) || N <- lists:seq(1, 100000)]'),
    recurses: `${inErlang('{ok, [N]} = io:fread("", "~d"), io:format("~p~n", [f(N)])')}\nf(0) -> 0;\nf(N) -> 1 + f(N - 1).`,
    stack: 'heap',
    asWritten: {
      'an escript': '#!/usr/bin/env escript\n%%! -smp enable\n-mode(compile).\nmain(_) -> io:format("42~n").',
      'a module of any name with start/0': {
        code: '-module(hello).\n-export([start/0]).\nstart() -> io:format("~p~n", [answers:best()]).',
        files: { 'answers.erl': '-module(answers).\n-export([best/0]).\nbest() -> 42.' },
      },
    },
  },
  d: {
    echoes: inD(`writeln("${GREETING}"); foreach (a; args[1 .. $]) writeln("[", a, "]");
foreach (l; stdin.byLine) writeln("<", l, ">");`),
    malformed: [inD('missing();'), /main\.d\(3\).*undefined identifier/],
    crashes: [inD('writeln("before"); throw new Exception("broken");'), /main\.d\(3\): broken/],
    loops: inD('import core.thread; writeln("before"); for (;;) Thread.yield();'),
    hoards: inD('char[][] all; while (all.length < size_t.max) all ~= new char[1000000]; writeln(all);'),
    recurses: `__gshared int last;\npragma(inline, false) void f(int n) { if (n > 0) { f(n - 1); if (n > last) last = n; } }
${inD('int n; readf(" %d", n); f(n); writeln(last);')}`,
    stack: 'limited',
    lacks: ['import vibe;\nvoid main() {}', 'vibe'],
    asWritten: { ranges: inD('import std.algorithm, std.range; iota(3, 10).sum.writeln;') },
  },
  fortran: {
    echoes: `program main\n character(200) :: text\n print '(a)', '${GREETING}'\n do i = 1, command_argument_count()
  call get_command_argument(i, text)\n  print '(3a)', '[', trim(text), ']'\n end do\n do
  read (*, '(a)', iostat=i) text\n  if (i /= 0) exit\n  print '(3a)', '<', trim(text), '>'\n end do\nend program`,
    malformed: ['program main\n x = = 1\nend program', /main\.f90:2.*Error/s],
    crashes: ["print '(a)', 'before'\nerror stop 'broken'\nend", /ERROR STOP broken/],
    loops: "print '(a)', 'before'\ndo\n call sleep(1)\nend do\nend",
    hoards: 'real, pointer, volatile :: block(:)\ndo\n allocate(block(100000))\n block = 1\nend do\nend',
    recurses: `read *, n\nlast = 0\ncall f(n)\nprint '(i0)', last\ncontains\nrecursive subroutine f(k)
 integer, volatile :: kept\n kept = k\n if (k > 0) call f(k - 1)\n last = kept\nend subroutine\nend`,
    stack: 'limited',
    lacks: ['use stdlib_math\nend', 'stdlib_math'],
    asWritten: {
      'a module in a second file': {
        code: "program main\n use lib\n implicit none\n print '(i0)', answer\nend program main",
        files: { 'lib.f90': 'module lib\n integer, parameter :: answer = 42\nend module' },
      },
    },
  },
  pascal: {
    echoes: `program Echo;\nvar i: integer; l: string;\nbegin\n writeln('${GREETING}');
 for i := 1 to ParamCount do writeln('[', ParamStr(i), ']');\n while not eof do begin readln(l); writeln('<', l, '>') end\nend.`,
    malformed: ['begin\n missing\nend.', /main\.pas\(2,2\) Error: Identifier not found/],
    crashes: ["var n: integer;\nbegin writeln('before'); n := ParamCount; writeln(1 div n) end.", /Runtime error 200/],
    loops: "begin writeln('before'); while true do end.",
    hoards: 'var p: pointer;\nbegin while true do begin GetMem(p, 1000000); FillChar(p^, 1000000, 1) end end.',
    recurses: `function f(n: longint): longint; begin if n = 0 then f := 0 else f := 1 + f(n - 1) end;
var n: longint;\nbegin readln(n); writeln(f(n)) end.`,
    stack: 'limited',
    lacks: ['uses Forms;\nbegin end.', 'Forms'],
    asWritten: {
      'Object Pascal': `program Main;\n{$mode objfpc}{$H+}\nuses SysUtils, Classes, Math, fgl, Generics.Collections;
begin writeln(IntToStr(Max(1, 42))) end.`,
    },
  },
};
